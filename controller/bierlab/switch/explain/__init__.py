"""Why a frame did what it did: the pipeline, compiled to report each step, run on a copy."""
