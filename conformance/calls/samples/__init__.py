"""PyTorch's own op samples, as calls."""
