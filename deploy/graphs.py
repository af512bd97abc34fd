"""Aegra loads a graph from a file, not from a module."""

from taskwood.graph import graph, task

__all__ = ["graph", "task"]
