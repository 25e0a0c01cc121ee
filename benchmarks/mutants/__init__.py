"""Mutants of the reference's layout rules, and the list of those that are equivalent."""
