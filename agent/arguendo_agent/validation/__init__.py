"""A site's part in validating a model."""
