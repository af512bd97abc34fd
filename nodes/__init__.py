"""The nodes of the task graph, one to a file. Those of the run graph are in `run`."""
