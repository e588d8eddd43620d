"""Rules about nested rows: feature terms, as in the first paper."""
