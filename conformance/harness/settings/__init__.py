"""What a user asked of a run, on the command line and in `pyproject.toml`."""
