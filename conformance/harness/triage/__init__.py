"""Decide what each finding means for the run: whether it is known, repeats, and whose it is."""
