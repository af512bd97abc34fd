"""The one way to a tool. Read `calls` for the order of things, and `rules` for what is decided."""
