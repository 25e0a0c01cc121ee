"""The one place that decides whether two floats agree."""
