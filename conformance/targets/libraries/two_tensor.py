"""PyTorch's own example of a wrapper subclass, which runs each op on two tensors."""

from copy import deepcopy

from stridecheck import Unavailable, subclass_target

try:
    from torch.testing._internal.two_tensor import TwoTensor
except ImportError as error:
    raise Unavailable(
        f"TwoTensor needs a module that is missing: pip install {error.name}"
    ) from None

target = subclass_target(lambda x: TwoTensor(x, deepcopy(x)), unwrap=lambda x: x.a)
