"""Rules that write or compute elements."""
