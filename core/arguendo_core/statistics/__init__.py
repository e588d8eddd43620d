"""Figures on their way from a site's rows to the coordinator's totals."""
