# Permute and T reorder sizes and strides.
import torch

x = torch.arange(24).view(2, 3, 4).permute(2, 0, 1)
y = torch.arange(12).view(3, 4).T
assert x.shape == (4, 2, 3)
assert y.shape == (4, 3)
assert not y.is_contiguous()
