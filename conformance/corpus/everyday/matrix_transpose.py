# The columns of a matrix are not evenly spaced from end to end.
import torch

x = torch.arange(16).view(4, 4).t()
assert x.stride() == (1, 4)
try:
    x.view(16)
    assert False
except RuntimeError:
    pass
