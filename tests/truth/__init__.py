"""The simulation suite, which holds every figure to a known truth. See CONTRIBUTING.md."""
