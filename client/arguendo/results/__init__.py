"""A run's progress, its summary and its output folder."""
