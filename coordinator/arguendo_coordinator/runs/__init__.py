"""One run, step by step, on any network."""
