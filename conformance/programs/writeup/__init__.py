"""A diverging program as text and as a script."""
