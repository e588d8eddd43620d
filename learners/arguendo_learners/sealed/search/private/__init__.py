"""The search under noise: few questions, each of which spends a part of the budget."""
