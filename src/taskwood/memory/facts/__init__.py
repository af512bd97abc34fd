"""Facts about the user, and the search for them."""
