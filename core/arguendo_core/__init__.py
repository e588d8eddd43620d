"""Rules, tables, models and messages: what every other package shares."""

__version__ = "0.3.0"
