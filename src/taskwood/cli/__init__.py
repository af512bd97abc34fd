"""The `taskwood` command. Its modules import the product late, so that `--help` is instant."""

from taskwood.cli.app import main

__all__ = ["main"]
