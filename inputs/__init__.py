"""Reads what people write: plan files, settings and server lists."""
