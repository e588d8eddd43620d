"""A site under noise: all that it works out from its rows."""
