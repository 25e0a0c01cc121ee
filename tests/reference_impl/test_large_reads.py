import pytest
import torch

from stridecheck import reference_impl


@pytest.mark.parametrize("dims", [(0,), (-1,), (0, 2), (0, 1, 2)])
def test_a_large_tensor_flips_as_in_torch(dims):
    ours, theirs = [lib.arange(250).view(5, 10, 5).flip(dims) for lib in (reference_impl, torch)]
    assert ours.tolist() == theirs.tolist()
