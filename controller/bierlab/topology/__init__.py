"""The graph, its file formats and its generators."""
