"""The coordinator's part in validating a model: it asks for totals, and makes figures of them."""
