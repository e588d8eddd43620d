"""The public data sets that the tests and benchmarks read. See README.md."""
