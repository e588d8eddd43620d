"""Multiple imputation of a formula's gaps, by chained equations that agree with the formula."""
