"""Taskwood plans a job as a tree of tasks and carries it out with your tools."""
