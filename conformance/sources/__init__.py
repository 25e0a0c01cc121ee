"""Where the things to check come from."""
