"""A run in a live terminal."""
