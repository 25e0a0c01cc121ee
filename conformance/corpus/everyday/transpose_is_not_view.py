# A transpose swaps strides, so it is not a view with two sizes swapped.
import torch

x = torch.arange(24).view(1, 2, 3, 4)
y = x.transpose(1, 2)
assert y.stride() == (24, 4, 12, 1)
assert not y.is_contiguous()
assert not torch.equal(y, x.view(1, 3, 2, 4))
