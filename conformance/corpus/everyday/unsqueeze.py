# Unsqueeze counts -1 from the end of its result.
import torch

x = torch.zeros(2, 3)
assert x.unsqueeze(0).shape == (1, 2, 3)
assert x.unsqueeze(-1).shape == (2, 3, 1)
