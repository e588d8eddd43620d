"""The versioned files that a run writes."""
