"""A wrong call as text and as a script."""
