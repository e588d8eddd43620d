"""The figures for a table of effects: unadjusted fits, tests of whole terms, and counts."""
