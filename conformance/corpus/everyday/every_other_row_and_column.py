# With gaps between the rows too, the dimensions cannot merge.
import torch

x = torch.arange(16).view(4, 4)[::2, ::2]
assert x.stride() == (8, 2)
try:
    x.view(4)
    assert False
except RuntimeError:
    pass
