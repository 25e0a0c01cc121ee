"""Order an op's samples by how much each could show that those before it could not."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from torch import Tensor

from stridecheck.conformance.calls.samples.spelling import Unspellable, literal
from stridecheck.conformance.torch_internals.opinfo import Sample
from stridecheck.conformance.torch_internals.trees import tree_flatten_with_path

MOST_ELEMENTS = 20_000  # in a sample, since its script writes them out


def best_first(samples: Sequence[Sample]) -> Iterator[int]:
    """Their indexes, without those that can show nothing. A longer search extends a shorter one."""
    left = {at: _features(sample) for at, sample in enumerate(samples) if _is_usable(sample)}
    shows = {at: _room_for_layouts(samples[at]) for at in left}
    met: set[Hashable] = set()
    while left:
        # The first is the roomiest. Each later one is the most unlike those before it.
        best = max(left, key=lambda at: (len(left[at] - met) * bool(met), shows[at], -at))
        met |= left.pop(best)
        yield best


def _is_usable(sample: Sample) -> bool:
    tensors: dict[str, Tensor] = {}
    try:
        literal([*sample.args, *sample.kwargs.values()], "", tensors)
    except Unspellable:
        return False
    sizes = [x.numel() for x in tensors.values()]
    return bool(sizes) and min(sizes) > 0 and max(sizes) > 1 and sum(sizes) <= MOST_ELEMENTS


def _leaves(sample: Sample) -> list[tuple[Any, Any]]:
    return tree_flatten_with_path(tuple(sample))[0]


def _room_for_layouts(sample: Sample) -> int:
    """More for each tensor, for each dimension above size 1, and for sizes that differ."""
    longs = [[n for n in x.shape if n > 1] for _, x in _leaves(sample) if isinstance(x, Tensor)]
    zeros = [x for _, x in _leaves(sample) if type(x) is int and x == 0]  # may empty the result
    return sum(2 + 4 * min(len(sizes), 4) + len(set(sizes)) for sizes in longs) - len(zeros)


def _features(sample: Sample) -> set[Hashable]:
    """What a fast path may depend on."""
    found: set[Hashable] = set()
    for path, leaf in _leaves(sample):
        where = str(path)
        if isinstance(leaf, Tensor):
            long_dims = sum(size > 1 for size in leaf.shape)
            found |= {
                (where, "rank", leaf.dim()),
                (where, "long", min(long_dims, 2), 1 in leaf.shape),
            }
            found |= {(where, "size", leaf.numel().bit_length() // 3), (where, leaf.dtype)}
        elif isinstance(leaf, int | float) and not isinstance(leaf, bool):
            found.add((where, min(max(int(leaf > 0) + int(leaf > 1) - int(leaf < 0), -1), 2)))
        else:
            found.add((where, repr(leaf)))
    tensors = tuple(str(path) for path, leaf in _leaves(sample) if isinstance(leaf, Tensor))
    return found | {tensors}
