"""One contiguous size past 2^31 elements, which far strides cannot stand for. Repro scripts copy
what is here.

A small call's arguments are repeated along the dimensions that one size sets. If its results then
repeat too, their last repetition must be like their first.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import torch

from stridecheck.conformance.calls.running.cuda_memory import far_on_cuda
from stridecheck.conformance.calls.running.fences import Fencing
from stridecheck.conformance.calls.running.memory import far_on_cpu, tracked_like
from stridecheck.conformance.calls.running.results import parts, snapshot
from stridecheck.conformance.tensors import as_integers, is_strided, same, widened
from stridecheck.conformance.torch_internals.trees import (
    tree_leaves,
    tree_structure,
    tree_unflatten,
)

Ends = dict[tuple[str, str], tuple[torch.Tensor, torch.Tensor]]  # by aspect and name


def roomy(shape: Sequence[int], like: torch.Tensor) -> torch.Tensor:
    """Contiguous. If an index into it may wrap round, it lands on memory of its own."""
    if (count := torch.Size(shape).numel()) < 2**31:
        return like.new_empty(shape)
    far = far_on_cuda if like.is_cuda else far_on_cpu
    return far((1, count), (count, 1), like).view(shape).detach()


class Roomy(Fencing):  # type: ignore[no-untyped-call]
    """So does one into a tensor that the call allocates."""

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        y, name = op(*args, **kwargs or {}), op.__name__.partition(".")[0]
        if op.namespace == "aten" and name in Fencing.FOR_KERNELS and y.numel() >= 2**31:
            moved = roomy(y.shape, y).as_strided(y.shape, y.stride()).detach()
            return moved if name in Fencing.UNFILLED else moved.copy_(y)
        return y


class Repeating:
    """`once` and `twice` are a call's args and kwargs, at a size and at its double."""

    def __init__(
        self, fn: Callable[..., Any], once: Any, twice: Any, names: Sequence[str], gradients: bool
    ) -> None:
        self.fn, self.structure, self.gradients = fn, tree_structure(once), gradients
        self.leaves = [*zip(names, tree_leaves(once), tree_leaves(twice), strict=True)]

    def tensors(self, times: int) -> Iterator[tuple[tuple[str, str], torch.Tensor]]:
        """All that the call leaves behind. Look at each before the next is taken."""
        given, leaves = {}, {}
        for name, x, twice in self.leaves:
            given[name] = x + (times - 1) * (twice - x) if type(x) is int else x
            if isinstance(x, torch.Tensor):
                given[name], leaves[name] = tracked_like(x, self.repeated(x, twice, times))
        args, kwargs = tree_unflatten([*given.values()], self.structure)
        with Roomy():
            results = dict(parts(self.fn(*args, **kwargs), "result"))
        results = {n: y for n, y in results.items() if torch.is_tensor(y) and is_strided(y)}
        yield from ((("result", name), y) for name, y in results.items())
        yield from ((("write", name), given[name]) for name in leaves)
        outputs = [y for y in results.values() if y.requires_grad and self.gradients]
        leaves = {name: x for name, x in leaves.items() if x.requires_grad and outputs}
        if leaves:
            incoming = [roomy(y.shape, y).copy_(y.detach()).cos_() for y in outputs]
            with Roomy():
                found = torch.autograd.grad(
                    outputs, [*leaves.values()], incoming, allow_unused=True
                )
            yield from ((("gradient", n), y) for n, y in zip(leaves, found) if y is not None)

    def repeated(self, x: torch.Tensor, twice: torch.Tensor, times: int) -> torch.Tensor:
        """Raises ValueError, unless at most one dimension grows, and that in proportion."""
        if x.shape == twice.shape:
            return snapshot(x).view(x.dtype)  # type: ignore[no-any-return]
        (dim,) = (dim for dim in range(x.dim()) if x.shape[dim] != twice.shape[dim])
        if twice.shape[dim] != 2 * x.shape[dim]:
            raise ValueError
        y = roomy([*x.shape[:dim], times * x.shape[dim], *x.shape[dim + 1 :]], as_integers(x))
        torch.unflatten(y, dim, (times, -1)).copy_(as_integers(x.detach()).unsqueeze(dim))
        return y.view(x.dtype)

    def ends(self, times: int) -> Ends:
        """The first and the last repetition of all that has grown, but for untouched arguments."""
        shapes, found = {place: y.shape for place, y in self.tensors(1)}, {}
        given = {("write", name): snapshot(x) for name, x, _ in self.leaves if torch.is_tensor(x)}
        for place, y in self.tensors(times):
            first = snapshot(y[tuple(slice(size) for size in shapes[place])])
            last = snapshot(y[tuple(slice(-size, None) for size in shapes[place])])
            if y.shape != first.shape and not (place in given and same(first, given[place])):
                found[place] = widened(first), widened(last)
        return found


class Growth(NamedTuple):
    call: Repeating
    places: set[tuple[str, str]]  # where its results repeat
    times: int
    size: int  # in bytes, of all that has grown


def growth_of(
    fn: Callable[..., Any], make: Callable[[Any], Any], sizes: Any, kwargs: Any, *rest: Any
) -> Growth | None:
    """By the first of the sizes along which some results repeat, and all grow in proportion."""
    for name, text in sizes:
        with suppress(Exception):
            doubled = tuple((dict(sizes) | {name: str(2 * int(text))}).items())
            call = Repeating(fn, (make(sizes), kwargs), (make(doubled), kwargs), *rest)
            once, twice = (dict(call.tensors(times)) for times in (1, 2))
            grown = {at: y for at, y in once.items() if y.shape != twice[at].shape}
            places = {at for at, ends in call.ends(37).items() if is_alike(*ends, 1e-5)}
            if places and all(twice[at].numel() == 2 * y.numel() for at, y in grown.items()):
                # Whole blocks must lie past the limit.
                times = (2**31 + 2**22) // max(y.numel() for y in grown.values()) + 2
                return Growth(call, places, times, times * sum(y.nbytes for y in grown.values()))
    return None


def is_alike(first: torch.Tensor, last: torch.Tensor, share: float = 0.05) -> bool:
    """Within a `share` of the largest value. An index that wraps does more than round."""
    if not first.is_floating_point() and not first.is_complex():
        return torch.equal(first, last)
    atol = max(share, 2 * torch.finfo(first.dtype).eps) * float(first.abs().nan_to_num(0, 0).max())
    return torch.allclose(first, last, 0, atol, equal_nan=True)


def wrong_ends(growth: Growth) -> Ends:
    ends = growth.call.ends(growth.times)
    return {at: ends[at] for at in ends if at in growth.places and not is_alike(*ends[at])}
