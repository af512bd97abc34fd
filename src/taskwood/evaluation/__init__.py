"""Runs a suite of requests in a simulated office, and judges what each run did."""
