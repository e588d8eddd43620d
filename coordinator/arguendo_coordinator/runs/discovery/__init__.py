"""What the study schema leaves open under noise, found from noisy totals that the budget pays."""
