"""What the sites may not say one by one before a run, found from their totals."""
