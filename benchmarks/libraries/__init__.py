"""Calls in public packages, as files for `stridecheck check`."""
