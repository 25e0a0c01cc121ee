"""The calls that a project's own tests make: record them in pytest, and check them in a worker."""
