"""What is known about a run, and the rules by which it moves. No I/O and no framework."""
