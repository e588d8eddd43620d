"""What the sites and the coordinator must work out alike to validate a model."""
