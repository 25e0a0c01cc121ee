"""What all the trials of a call add up to: the layouts that it accepts, and what noise excused."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from stridecheck.reference_impl.layout.core import Layout
from stridecheck.reports.gaps import Gap, Reason
from stridecheck.strategies.calls.arrangement import Arrangement
from stridecheck.strategies.calls.trial import CallKey, Trial
from stridecheck.strategies.calls.words import in_words


class Tried(NamedTuple):
    call: CallKey
    name: str
    broken: tuple[str, ...]  # the rules that its layout breaks
    refused: str  # the layout in words, if it was refused
    is_alone: bool  # no other tensor was laid out


class LeftOpen(NamedTuple):
    call: CallKey
    what: str
    bars_a_pass: bool
    elements: int
    total: int


def tried(
    trial: Trial, refused: bool, start: Mapping[str, Arrangement], itemsizes: Mapping[str, int]
) -> Iterator[Tried]:
    """A refusal of several layouts does not tell whose it is. The twin's, `start`, was accepted."""
    is_alone = len(trial.layouts) == 1
    for name, laid in trial.layouts if is_alone or not refused else ():
        words, twin = (
            in_words(laid) if refused else "",
            start.get(name) or Arrangement.packed(laid.shape),
        )
        yield Tried(trial.call, name, _broken(laid, itemsizes[name]), words, is_alone)
        yield Tried(trial.call, name, _broken(twin, itemsizes[name]), "", True)


@lru_cache(maxsize=4096)
def _broken(laid: Arrangement, itemsize: int) -> tuple[str, ...]:
    """The likeliest come first."""
    (shape, strides, offset), rank = laid.layout, len(laid.shape)
    used = [strides[dim] for dim in laid.long_dims]

    def is_contiguous(*order: int) -> bool:
        return Layout(
            tuple(shape[d] for d in order), tuple(strides[d] for d in order), 0
        ).is_contiguous()

    holds = {
        "be contiguous": laid.layout.is_contiguous(),
        "have a last stride of 1": not shape or shape[-1] == 1 or strides[-1] == 1,
        "be channels-last": rank in (4, 5) and is_contiguous(0, *range(2, rank), 1),
        "be column-major": rank > 1 and is_contiguous(*range(rank - 2), rank - 1, rank - 2),
        "have a stride of 1 along its columns": rank > 1 and strides[-2] == 1,
        "have no gaps and no overlap": laid.layout.is_dense(),
        "have a stride of 1": not used or 1 in used,
        "not be expanded": 0 not in used,
        "not overlap": not laid.overlaps,
        "be aligned to 16 bytes": offset * itemsize % 16 == 0,
        "start its storage": not offset,
        "have strides that are multiples of 16 bytes": all(
            s == 1 or s * itemsize % 16 == 0 for s in used
        ),
        "have the usual stride where its size is 1": "size_one" not in laid,
        "not be lazily conjugated": "conjugate" not in laid,
        "not be lazily negated": "negative" not in laid,
        "be within reach of a 32-bit index": "far" not in laid,
        "share no memory": "shared" not in laid,
    }
    return tuple(rule for rule, kept in holds.items() if not kept)


def summed_up(facts: Collection[Any]) -> Iterator[Gap]:
    by_tensor: dict[tuple[CallKey, str], list[Tried]] = defaultdict(list)
    for fact in sorted(fact for fact in facts if isinstance(fact, Tried)):
        by_tensor[fact.call, fact.name].append(fact)
    for (call, name), layouts in by_tensor.items():
        alone = [each for each in layouts if each.is_alone]
        never = {e.broken for e in alone if e.refused} - {e.broken for e in alone if not e.refused}
        is_joint = any(each.broken in never for each in layouts if not each.is_alone)
        if rules := ", and ".join(_accepted(alone if is_joint else layouts)):
            unless = ", unless others are laid out to match" * is_joint
            yield Reason.REFUSED(f"{name} must {rules}{unless}").of(call.op)
    most = {fact[:2]: fact for fact in sorted(f for f in facts if isinstance(f, LeftOpen))}
    for call, what, bars, count, total in most.values():
        gap = Reason.LEFT_TO_NOISE(f"{count:,}", f"{total:,}", what)
        yield gap.of(call.op, "required", str(call)) if bars else gap.of(call.op)


def _accepted(layouts: list[Tried]) -> Iterator[str]:
    """The fewest rules that every accepted layout keeps, and each refused one breaks."""
    free = {rule for each in layouts if not each.refused for rule in each.broken}
    left = [each for each in layouts if each.refused]
    while counts := Counter(rule for each in left for rule in each.broken if rule not in free):
        yield (best := counts.most_common(1)[0][0])
        left = [each for each in left if best not in each.broken]
    yield from (f"not be {words}" for words in sorted({each.refused for each in left}, key=len)[:3])
