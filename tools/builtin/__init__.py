"""The tools that come with Taskwood."""
