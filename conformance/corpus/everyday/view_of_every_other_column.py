# A view does not need a contiguous tensor.
import torch

x = torch.arange(16).view(4, 4)[:, ::2]
assert not x.is_contiguous()
assert x.view(1, 8).stride() == (16, 2)
assert x.view(2, 4).stride() == (8, 2)
