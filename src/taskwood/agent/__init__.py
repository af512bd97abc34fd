"""The Python front: `Agent`, on which the command line and the server are built too."""
