"""A study's plan: from its file to its analyses, their checks and their results."""
