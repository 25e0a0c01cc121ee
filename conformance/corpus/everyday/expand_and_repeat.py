# Expand uses a stride of 0, and repeat copies.
import torch

x = torch.tensor([[1], [2], [3]])
a = x.expand(3, 4)
b = x.repeat(1, 4)
assert a.stride() == (1, 0)
assert b.stride() == (4, 1)
assert a.untyped_storage().data_ptr() == x.untyped_storage().data_ptr()
assert b.untyped_storage().data_ptr() != x.untyped_storage().data_ptr()
