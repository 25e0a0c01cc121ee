"""Arguments for the ops that write or compute elements."""
