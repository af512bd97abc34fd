"""Jobs that recur: when each is due, and starting it once."""
