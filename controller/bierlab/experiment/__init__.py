"""The Python API for runs: describe an Experiment, `run` it, and read the Results."""
