# A transpose in place moves no element.
import torch

y = torch.arange(6).view(2, 3)
y.transpose_(0, 1)
assert y[0][0].data_ptr() - y.data_ptr() == 0 * 8
assert y[0][1].data_ptr() - y.data_ptr() == 3 * 8
assert y[1][0].data_ptr() - y.data_ptr() == 1 * 8
assert y[1][1].data_ptr() - y.data_ptr() == 4 * 8
assert y[2][0].data_ptr() - y.data_ptr() == 2 * 8
assert y[2][1].data_ptr() - y.data_ptr() == 5 * 8
try:
    y.view(2, 3)
    assert False
except RuntimeError:
    pass
z = y.reshape(2, 3)
assert z.untyped_storage().data_ptr() != y.untyped_storage().data_ptr()
