"""What the coordinator runs: the search for a model, on totals alone."""
