"""Agent Skills: finding, reading and saving them."""
