"""What both sides of `sealed` compute alike. It touches no row and no link."""
