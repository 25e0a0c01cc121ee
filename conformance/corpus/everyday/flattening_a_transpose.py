# A transpose cannot be flattened without a copy.
import torch

y = torch.arange(24).view(1, 2, 3, 4).transpose(1, 2)
try:
    y.view(1, -1)
    assert False
except RuntimeError:
    pass
a = y.contiguous().view(1, -1)
b = y.reshape(1, -1)
assert a.untyped_storage().data_ptr() != y.untyped_storage().data_ptr()
assert b.untyped_storage().data_ptr() != y.untyped_storage().data_ptr()
assert a[0, :8].tolist() == [0, 1, 2, 3, 12, 13, 14, 15]
assert torch.equal(a, b)
