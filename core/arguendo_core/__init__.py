"""Rules, tables, models and messages: what every other package shares."""

__version__ = "0.2.0"
