"""A model, its predictions and its scores."""
