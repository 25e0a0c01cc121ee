"""Replay a stored case, or a bug report by running it."""
