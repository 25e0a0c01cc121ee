"""PyTorch's OpInfo database."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple
from unittest.mock import patch

import torch

from stridecheck.reference_impl.errors import BadInput

_DATABASE: list[Any] | Exception
try:
    # If it saw a GPU it would start CUDA, which the workers could not use after their fork.
    with patch.multiple(torch.cuda, is_available=lambda: False, device_count=lambda: 0):
        from torch.testing._internal.common_methods_invocations import op_db as _DATABASE
except Exception as error:
    _DATABASE = error


class Sample(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Entry(NamedTuple):
    function: Any
    in_place: Any  # or None
    promises_out: bool
    dtypes: frozenset[torch.dtype]  # on the CPU
    differentiable: frozenset[torch.dtype]
    info: Any

    def samples(self, dtype: torch.dtype) -> list[Sample]:
        """Raises whatever the entry's own code does."""
        wanted = dtype in self.differentiable
        made = self.info.sample_inputs_func(self.info, "cpu", dtype, requires_grad=wanted)
        return [Sample((each.input, *each.args), dict(each.kwargs)) for each in made]


@cache
def entries() -> dict[str, Entry]:
    """By `name` or `name.variant`."""
    with _as_we_know_it():
        if isinstance(_DATABASE, Exception):
            raise _DATABASE
        found = {
            ".".join(filter(None, (info.name, info.variant_test_name))): Entry(
                info.op,
                info.inplace_variant,
                info.supports_out,
                frozenset(info.supported_dtypes("cpu")),
                frozenset(info.supported_backward_dtypes("cpu")),
                info,
            )
            for info in _DATABASE
        }
        found["add"].samples(torch.float32)
    return found


@contextmanager
def _as_we_know_it() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BadInput(
            f"`check torch` cannot read the op samples of torch {torch.__version__}, which are "
            f"private to it and may have changed ({error!r}). The other commands do not need them"
        ) from None
