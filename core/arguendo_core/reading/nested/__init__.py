"""Nested rows: from JSON to feature terms, and from those to columns."""
