"""The choice of terms under noise: few questions, each of which spends a part of the budget."""
