"""What the nodes work with: the services, the driver of a run, and the context of a task."""
