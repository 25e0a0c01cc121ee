# Squeeze drops only dimensions of size 1.
import torch

x = torch.zeros(2, 1, 3)
assert x.squeeze().shape == (2, 3)
assert x.squeeze(1).shape == (2, 3)
assert x.squeeze(0).shape == (2, 1, 3)
