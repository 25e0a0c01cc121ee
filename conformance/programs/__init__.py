"""The checker of generated and stored programs."""
