"""What a site runs: sums over its own rows, and its counter-rules."""
