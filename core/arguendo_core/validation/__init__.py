"""How a model is scored: what the sites, the coordinator and `evaluate` work out alike."""
