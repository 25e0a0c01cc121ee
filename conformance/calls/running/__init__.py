"""Make one call, on copies of its tensors in given layouts."""
