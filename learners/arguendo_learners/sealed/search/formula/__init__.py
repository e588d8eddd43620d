"""From a formula to the named terms of the one fit, and back to the formula's own weights."""
