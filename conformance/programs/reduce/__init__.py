"""Reduce a diverging program until no move makes it simpler."""
