"""Where expected results come from, and what is left open."""
