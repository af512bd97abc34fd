"""What is stored beside the runs themselves: one module for each table."""
