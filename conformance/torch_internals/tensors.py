"""What a tensor keeps to itself."""

import ctypes
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from stridecheck.conformance.torch_internals.modes import without_dispatch_modes

_FLAG: list[int] = []
has_storage, is_functional = torch._C._has_storage, torch._is_functional_tensor
is_view, negated_view = Tensor._is_view, torch._neg_view
storage_at: Any = torch._C._construct_storage_from_data_pointer
set_conj, set_neg = torch._C._set_conj, torch._C._set_neg


def version_of(x: Tensor) -> int:
    """It goes up with each write."""
    return 0 if x.is_inference() else x._version


def version_restorer(x: Tensor) -> Callable[[], None]:
    return torch.autograd.grad_mode._unsafe_preserve_version_counter(x).__exit__


def storage_id(storage: torch.UntypedStorage) -> int:
    return int(storage._cdata)


def is_sole_owner(x: Tensor) -> bool:
    """Whether no other tensor or array has its memory. The storage's own object counts too."""
    storage = x.untyped_storage()
    return storage.resizable() and torch._C._storage_Use_Count(storage_id(storage)) == 2


def is_symbolic(x: Tensor) -> bool:
    return bool(x._has_symbolic_sizes_strides)


def forget_history(x: Tensor) -> None:
    """`detach_` refuses a view, whose base has got the history too."""
    if (base := x._base) is None:
        x.detach_()
        return
    base.detach_()
    torch._C._swap_tensor_impl(x, x.detach())


def _resizable_flag() -> int:
    """Where a storage keeps that flag. In 2.5 to 2.14 it has no setter; `numpy()` clears it."""
    with without_dispatch_modes():
        x = torch.empty(1, device="cpu", dtype=torch.uint8)
        address = storage_id(x.untyped_storage())
        before, _, after = ctypes.string_at(address, 64), x.numpy(), ctypes.string_at(address, 64)
    [flag] = [at for at in range(32, 64) if (before[at], after[at]) == (1, 0)]
    return flag


def resizable_part(storage: torch.UntypedStorage, start: int, size: int) -> torch.UntypedStorage:
    """Some of its bytes, as a storage that does all that a new tensor's does."""
    if not _FLAG:
        _FLAG.append(_resizable_flag())
    part: torch.UntypedStorage = storage[start : start + size]
    ctypes.c_bool.from_address(storage_id(part) + _FLAG[0]).value = True
    return part
