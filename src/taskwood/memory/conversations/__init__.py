"""Named conversations and their history."""
