"""An ordinary test. It passes, since its tensors are contiguous."""

import torch
from my_kernels import scale


def test_scale():
    x, weight = torch.randn(2, 3), torch.randn(3)
    assert torch.equal(scale(x, weight), x * weight)
