"""Put a tensor's values into memory of their own. Repro scripts copy some of these."""

import math
import mmap
import sys
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import torch

from stridecheck.conformance.tensors import differing, is_strided, widened
from stridecheck.conformance.torch_internals.tensors import negated_view


def unlike(values: torch.Tensor) -> list[Any]:
    """Unlike any element, so that a stray read shows. Integers may be indices, so they are not."""
    sample = values.flatten()[:256].tolist()
    if not values.is_floating_point() and not values.is_complex():
        return [max(sample), min(sample), sample[len(sample) // 2]]
    largest = max((abs(value) for value in sample if math.isfinite(abs(value))), default=0)
    far = min(2 * largest + 7, torch.finfo(values.dtype).max)
    return [far, -far, math.nan, far * 0.75, math.inf, -far * 0.75, math.nan]  # 0 * far is 0


def filler(values: torch.Tensor) -> torch.Tensor:
    """A tile for the cells among and after these values."""
    return torch.tensor(unlike(values), dtype=values.dtype, device=values.device).repeat(1024)


def tiled(tile: torch.Tensor, cells: int) -> torch.Tensor:
    return fill(tile.new_empty(cells), tile)


def fill(memory: torch.Tensor, tile: torch.Tensor) -> torch.Tensor:
    (cells,), (size,) = memory.shape, tile.shape
    if cells <= size:
        return memory.copy_(tile[:cells])
    memory[: cells - cells % size].view(-1, size).copy_(tile)
    memory[cells - cells % size :].copy_(tile[: cells % size])
    return memory


def memory_of(x: torch.Tensor) -> torch.Tensor:
    """All the cells of its storage."""
    return x.new_empty(0).set_(x.untyped_storage())


def lay_out(x: torch.Tensor, values: torch.Tensor, tile: torch.Tensor, lazy: str) -> torch.Tensor:
    """Give a new tensor these values, and the rest of its storage the tile's."""
    fill(memory_of(x), tile)
    x = x.conj().detach() if lazy == "conjugate" else negated_view(x).detach() if lazy else x
    if 0 in (strides := x.stride()):
        once = tuple(slice(None) if stride else slice(1) for stride in strides)
        x[once].copy_(values[once])
    elif len(strides) == 2 and strides[0] == 1:  # torch transposes five times as fast this way
        x.t().copy_(values.t())
    else:
        x.copy_(values)
    return x


def repeated(values: torch.Tensor, strides: Sequence[int]) -> torch.Tensor:
    """Packed, with as many of the values as a tensor of these overlapping strides can hold."""
    x = values.new_empty_strided(values.shape, strides)
    once = tuple(slice(None) if stride else slice(1) for stride in strides)
    x[once].copy_(values[once])
    return x.contiguous()


def far_on_cpu(shape: Sequence[int], strides: Sequence[int], like: torch.Tensor) -> torch.Tensor:
    """Untouched pages cost nothing, and an index that wraps round lands on those before it."""
    before, size = 2**31, like.element_size()
    cells = 2**16 + sum((length - 1) * stride for length, stride in zip(shape, strides))
    cells += math.prod(shape)
    no_reserve = getattr(mmap, "MAP_NORESERVE", 0x4000 if sys.platform == "linux" else 0)
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve
    pages = mmap.mmap(-1, (before + cells) * size, flags=flags)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    memory = torch.frombuffer(pages, dtype=like.dtype, offset=before * size)
    return memory.as_strided(shape, strides).detach()


class Computed(torch.autograd.Function):
    """Makes a tensor a non-leaf where it lies, so that it may be written in place."""

    @staticmethod
    def forward(_: Any, anchor: torch.Tensor, boxed: list[torch.Tensor]) -> torch.Tensor:
        return boxed[0]

    @staticmethod
    def backward(_: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradients[0], None


def tracked_like(example: torch.Tensor, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """`x` with the example's class, attributes and place in autograd; and its graph's leaf."""
    leaf = x = torch.nn.Parameter(x, False) if isinstance(example, torch.nn.Parameter) else x
    if not example.is_leaf:
        leaf = x.new_empty(()).expand(x.shape).requires_grad_()
        x = Computed.apply(leaf, [x])  # type: ignore[no-untyped-call]
    elif example.grad is not None:
        x.grad = example.grad.to(x.dtype)
    vars(x).update(vars(example))
    return x, leaf.requires_grad_(example.requires_grad)


def saving_through(
    change: Callable[[int, torch.Tensor], torch.Tensor], arguments: list[torch.Tensor]
) -> Any:
    """Autograd gets back `change(number, x)` for each tensor of its own making that it saves."""
    given, numbers = {x.untyped_storage().data_ptr() for x in arguments}, count()

    def pack(x: torch.Tensor) -> tuple[int | None, torch.Tensor]:
        made = is_strided(x) and x.numel() > 1 and x.untyped_storage().data_ptr() not in given
        number = next(numbers)
        return number if made else None, x.detach()

    def unpack(saved: tuple[int | None, torch.Tensor]) -> torch.Tensor:
        return saved[1] if saved[0] is None else change(saved[0], saved[1])

    return torch.autograd.graph.saved_tensors_hooks(pack, unpack)


def around(x: torch.Tensor, tile: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor] | None:
    """If a cell between or after its elements has changed: the filler, before and after."""
    memory = widened(memory_of(x))
    before = widened(tiled(tile, len(memory)))
    changed = differing(memory, before)
    changed.as_strided(x.shape, x.stride(), x.storage_offset()).fill_(False)
    return (before, torch.where(changed, memory, before)) if changed.any() else None
