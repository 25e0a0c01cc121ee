"""A wrong call, in words."""
