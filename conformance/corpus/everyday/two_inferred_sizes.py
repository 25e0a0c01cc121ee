# Only one size can be inferred.
import torch

x = torch.arange(16).view(4, 4)
try:
    x.view(-1, -1)
    assert False
except RuntimeError:
    pass
