# Flatten follows the indices, not the memory.
import torch

t = torch.arange(24).view(4, 3, 2)
same = t.flatten() == t.transpose(2, 1).flatten()
assert torch.arange(24)[same].tolist() == [0, 5, 6, 11, 12, 17, 18, 23]
