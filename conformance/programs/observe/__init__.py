"""Run steps on a target, and read its tensors."""
