"""The two graphs, and the scheduler that joins them."""
