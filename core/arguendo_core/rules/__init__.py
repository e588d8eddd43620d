"""The rule algebra. It stands on `data` alone, and reads no file."""
