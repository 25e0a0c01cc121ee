"""What a tensor keeps to itself."""

from collections.abc import Callable

import torch
from torch import Tensor

has_storage, is_functional = torch._C._has_storage, torch._is_functional_tensor
is_view, negated_view = Tensor._is_view, torch._neg_view
set_conj, set_neg = torch._C._set_conj, torch._C._set_neg


def version_of(x: Tensor) -> int:
    """It goes up with each write."""
    return 0 if x.is_inference() else x._version


def version_restorer(x: Tensor) -> Callable[[], None]:
    return torch.autograd.grad_mode._unsafe_preserve_version_counter(x).__exit__


def storage_id(storage: torch.UntypedStorage) -> int:
    return int(storage._cdata)


def is_symbolic(x: Tensor) -> bool:
    return bool(x._has_symbolic_sizes_strides)


def forget_history(x: Tensor) -> None:
    """`detach_` refuses a view, whose base has got the history too."""
    if (base := x._base) is None:
        x.detach_()
        return
    base.detach_()
    torch._C._swap_tensor_impl(x, x.detach())
