"""Plans: reading, checking and growing them."""
