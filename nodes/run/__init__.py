"""The nodes of the run graph. `chat`, `one_task` and `stored` each give it its two ends."""
