# Reshape copies where view refuses.
import torch

x = torch.arange(6).view(2, 3).permute(1, 0)
y = x.reshape(6)
assert y.tolist() == [0, 3, 1, 4, 2, 5]
assert y.untyped_storage().data_ptr() != x.untyped_storage().data_ptr()
try:
    x.view(6)
    assert False
except RuntimeError:
    pass
