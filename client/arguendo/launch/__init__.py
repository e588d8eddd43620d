"""Runs over files on this machine, in one process or in several."""
