"""The choice of terms where sums are exact: many rounds, with the sites' counter-rules."""
