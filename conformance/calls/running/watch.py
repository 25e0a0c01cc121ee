"""Watch the ops of a call: their dtypes, and whether they can afford far strides."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from math import inf, prod
from pathlib import Path
from typing import Any

import torch

from stridecheck.conformance.calls.running.fakes import Faking
from stridecheck.conformance.calls.running.fences import Fences, Fencing
from stridecheck.conformance.calls.running.launches import STACK
from stridecheck.conformance.calls.running.steady import computes
from stridecheck.conformance.tensors import is_strided
from stridecheck.conformance.torch_internals.ops import OpOverload, schema_of, with_lazy_bits
from stridecheck.conformance.torch_internals.trees import tensors_in, tree_map_only

_HUGE = 2**30  # elements, or bytes
_COPY_THE_STORAGE = (
    *("slice_scatter", "select_scatter", "diagonal_scatter", "as_strided_scatter"),
    *("copy", "_new_zeros_with_same_feature_meta"),
)


class Watch(Faking, Fencing):  # type: ignore[no-untyped-call]
    def __init__(self, far: bool, fill: int = 1) -> None:
        super().__init__(fill)
        self.dtypes: set[torch.dtype] = set()  # of the ops' results
        self.too_far = False  # an op would have touched all the memory between far slices
        self.far = far
        self.is_on_cpu = True  # all its tensors are
        self.shields = False  # PyTorch's ops, from CUDA's reserved memory
        self.has_shielded = False
        self.ops, self.most_ops = 0, inf  # after which only what is made for a kernel is fenced
        self.is_needed = False  # by a custom op, or one that draws in the order of memory

    def on(self) -> AbstractContextManager[Any]:
        return self

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """In most runs, most ops need only have their dtypes noted."""
        self.ops += 1
        if self.ops > self.most_ops:
            self.fences_all = False
        if self.shields and computes(op) and op.namespace == "aten" and not types:
            args = self._shielded(op, args)
        if _is_ordinary(op) and self.may_skim(op, args, kwargs):
            result = with_lazy_bits(lambda: op(*args, **kwargs or {}))
        else:
            result = super().__torch_dispatch__(op, types, args, kwargs)
        if isinstance(result, torch.Tensor):
            self.dtypes.add(result.dtype)
        return result

    def _shielded(self, op: Any, args: Any) -> Any:
        """With ordinary copies of what it only reads. A fault of PyTorch's own there would not be
        the function's, and would cost the user their CUDA context."""

        def ordinary(x: torch.Tensor) -> torch.Tensor:
            is_reserved = x.is_cuda and is_strided(x) and not x.untyped_storage().resizable()
            self.has_shielded |= is_reserved
            return x.clone() if is_reserved else x

        return [
            given if spec.alias_info else tree_map_only(torch.Tensor, ordinary, given)
            for spec, given in zip(schema_of(op).arguments, args)
        ]

    def may_skim(self, op: Any, args: Any, kwargs: Any) -> bool:
        return type(self) is Watch and not self.far and not self.fences_all

    def run(self, op: Any, args: Any, kwargs: Any, plain: bool) -> Any:
        if self.far and isinstance(op, OpOverload) and _fills_gaps(op, args):
            self.too_far = True
            raise MemoryError(f"{op} would touch gigabytes")
        if not self.is_needed and not _is_ordinary(op):
            is_aten = isinstance(op, OpOverload) and op.namespace in ("aten", "prim", "profiler")
            draws = is_aten and torch.Tag.nondeterministic_seeded in op.tags
            self.is_needed = not is_aten or bool(draws and tensors_in(args, kwargs))
        return super().run(op, args, kwargs, plain)

    def fence(self, fences: Fences, y: torch.Tensor, name: str) -> None:
        super().fence(fences, y, name)
        if self.room > 1:  # its storage no longer tells its size
            STACK[-1].own("", y)


class Unwatched(Watch):  # type: ignore[no-untyped-call]
    """Stays off, since under any mode some of PyTorch's ops take other paths."""

    def on(self) -> AbstractContextManager[Any]:
        """Only for far strides that no limit on memory guards."""
        return (
            self if self.far and not (self.is_on_cpu and sys.platform == "linux") else nullcontext()
        )


Watching = Callable[[bool], Watch]


@contextmanager
def allocating_little() -> Iterator[None]:
    """A copy of a far tensor's whole storage must fail, and not exhaust the machine."""
    if sys.platform != "linux":
        yield
        return
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    limits = (limit for limit in (used + _HUGE, *before) if limit != resource.RLIM_INFINITY)
    resource.setrlimit(resource.RLIMIT_DATA, (min(limits), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


@lru_cache(maxsize=4096)
def _is_ordinary(op: Any) -> bool:
    """It is PyTorch's, draws no numbers, and makes no tensor for a kernel to use."""
    if not isinstance(op, OpOverload) or torch.Tag.nondeterministic_seeded in op.tags:
        return False
    return op.namespace == "aten" and op.overloadpacket.__name__ not in Fencing.FOR_KERNELS


def _fills_gaps(op: Any, args: Any) -> bool:
    name = op.overloadpacket.__name__
    if op.is_view or name == "set_":
        return False
    if name in _COPY_THE_STORAGE:
        tensors = [x for x in args[:2] if isinstance(x, torch.Tensor) and is_strided(x)]
        whole = tensors if name.startswith("_new") else tensors[:1]
        return any(x.untyped_storage().nbytes() >= _HUGE for x in whole)
    if name in Fencing.BLANK:
        sizes = [size for size in args[:2] if isinstance(size, list)]
        return bool(sizes) and prod(sizes[0]) >= _HUGE
    return any(isinstance(x, torch.Tensor) and x.numel() >= _HUGE for x in args)
