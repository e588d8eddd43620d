"""Made-up rows, for writing and rehearsing a study before any real row is read."""
