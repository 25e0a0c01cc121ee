"""Generation of layouts and programs."""
