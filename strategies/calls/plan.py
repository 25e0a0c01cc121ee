"""Which trials a call gets: the named layouts, alone and together, and then drawn ones."""

from collections.abc import Iterator, Mapping
from math import ceil, prod
from typing import NamedTuple

from stridecheck.strategies.calls.arrangement import ALIGNED, Arrangement
from stridecheck.strategies.calls.trial import BOUNDS, CallKey, Trial
from stridecheck.strategies.choices import Choices, seeded

DEFAULT_EXAMPLES = 20
MOST_EXAMPLES = 100_000
MOST_CONFIGS = 32
MOST_FAR_SLICES = 4096  # each takes a page of real memory
_FEW_ACCESSES = 200
_WELL_ALIGNED = 128  # cells
Layouts = dict[str, Arrangement]


class Slot(NamedTuple):
    """A tensor that can be laid out."""

    given: Arrangement  # as the user has it
    traits: frozenset[str]  # those that it may be given
    far: tuple[int, ...] = ()  # the dimensions that may be far
    is_held: bool = False  # by a module or another object, which may hold hundreds

    def takes(self, laid: Arrangement) -> bool:
        return laid.is_valid() and self.traits.issuperset(laid.names)


class Outline(NamedTuple):
    """What running a call on packed copies has told of it."""

    call: CallKey
    slots: Mapping[str, Slot] = {}
    starts_packed: bool = True  # if not, the function needs its arguments as they were given
    dull: bool = False  # some values could hide a wrong read, and may be replaced
    examples: int = 0  # how many combinations to draw
    seed: int = 0
    focus: frozenset[str] = frozenset()  # if any, a trial must lay out one of these
    asks: tuple[str, ...] = ()  # what else to ask of the packed call
    configs: int = 1  # of its autotuned kernels
    accesses: int = 0  # by its interpreted kernels, in one run
    is_brief: bool = False  # other sizes get all the layouts, so these get a few mixtures

    @property
    def is_cheap(self) -> bool:
        return self.accesses <= _FEW_ACCESSES

    def named(self) -> list[Trial]:
        """Packed tensors come first. Far strides come last, as the likeliest to crash."""
        choices = {name: self._named_for(slot) for name, slot in self.slots.items()}
        held = {name: named for name, named in choices.items() if self.slots[name].is_held}
        alone = [
            {name: laid}
            for name, named in choices.items()
            for laid in named.values()
            if name not in held or "far" in laid
        ]
        mixed, alike = [*_mixed(choices)], [*_alike(choices)]
        layouts = [{}, *alone, *_alike(held), *_mixed(held), *alike, *mixed]
        if self.is_brief:
            few = [*mixed, *(e for e in alike if any("size_one" in x for x in e.values()))]
            layouts = [{}, *few * self.is_cheap]
        unaligned = {name: named["offset"] for name, named in choices.items() if "offset" in named}
        # The interpreter checks bounds in every trial, and is slow.
        asks = [each for each in self.asks if each != BOUNDS or self.is_cheap or not self.is_brief]
        trials = [Trial(self.call, asks=each) for each in asks]
        trials += [Trial(self.call, asks=BOUNDS).laid_out(unaligned)] * (BOUNDS in asks)
        trials += [
            Trial(self.call, tuple(each.items()), distinct)
            for distinct in (False, True)[: 1 + self.dull]
            for each in layouts
            if not each or self._is_in_focus(each)
        ]
        trials += [
            Trial(self.call, tuple(each.items()), self.dull and bool(each), config)
            for config in range(1, min(self.configs, MOST_CONFIGS))
            for each in ({}, *mixed * (not self.is_brief))
        ]
        own = {name: slot.given.having(shared=()) for name, slot in self.slots.items()}
        shared = {name: laid for name, laid in own.items() if self.slots[name].takes(laid)}
        trials += [Trial(self.call).laid_out(shared)] if self._is_in_focus(shared) else []
        return sorted(dict.fromkeys(trials), key=lambda trial: trial.is_far)

    def drawn(self, indexes: range) -> list[Trial]:
        """A trial depends on the seed and its index, and on nothing else."""
        trials = []
        for at in indexes if self.slots else ():
            choose = seeded(f"{self.seed}/{at}")
            trials.append(Trial(self.call, (), self.dull).laid_out(self._draw(choose)))
        return [trial for trial in dict.fromkeys(trials) if self._is_in_focus(dict(trial.layouts))]

    def trials(self) -> list[Trial]:
        return list(dict.fromkeys(self.named() + self.drawn(range(self.examples))))

    def _is_in_focus(self, layouts: Layouts) -> bool:
        return bool(layouts.keys() & self.focus if self.focus else layouts)

    def _named_for(self, slot: Slot) -> Layouts:
        packed = Arrangement(slot.given.shape)
        start = packed if self.starts_packed else slot.given
        every = {**dict(_named(packed)), "given": slot.given, "packed": packed}
        every |= {f"far {dim}": packed.having(far=(dim,)) for dim in slot.far}
        if not self.starts_packed:  # it may refuse all those
            every |= dict(_close_to(start))
        return {label: laid for label, laid in every.items() if laid != start and slot.takes(laid)}

    def _draw(self, choose: Choices) -> Layouts:
        layouts: Layouts = {}
        for name, slot in self.slots.items():
            alike = [laid for laid in layouts.values() if laid.shape == slot.given.shape]
            laid = choose.pick(alike) if alike and choose.one_in(3) else _drawn(choose, slot)
            if laid.traits and slot.takes(laid) and not choose.one_in(4):
                layouts[name] = laid
        return layouts


def _named(packed: Arrangement) -> Iterator[tuple[str, Arrangement]]:
    shape, dims = packed.shape, packed.long_dims
    rank = len(shape)
    orders = {}
    if len(dims) > 1:
        orders["transposed"] = packed.swapping(*dims[-2:])
        if rank in (4, 5):
            orders["channels last"] = (0, *range(2, rank), 1)
        if len(dims) > 2:
            orders["heads swapped"] = packed.swapping(*dims[-3:-1])
        if rank > 4 and {1, 2} <= {*dims}:
            orders["grouped heads swapped"] = packed.swapping(1, 2)
        orders["outer transposed"] = packed.swapping(*dims[:2])
        orders["reversed"] = tuple(reversed(range(rank)))
    seen = {tuple(dims)}
    for label, order in orders.items():
        if (moving := tuple(dim for dim in order if dim in dims)) not in seen or "last" in label:
            seen.add(moving)
            yield label, packed.having(permuted=order)
    if dims:
        yield "gapped", packed.having(gapped=(1,))
    for at, dim in enumerate(reversed(dims[:-1])):
        yield f"padded {at}", packed.padded_after(dim)
    if len(dims) > 1:
        yield "padded oddly", packed.padded_after(dims[-2], most=1)
        row = shape[dims[-1]]
        step = min(_WELL_ALIGNED, 4 << (row - 1).bit_length())  # or short rows would waste memory
        yield "chunk", packed.having(padded=(dims[-2], ceil(2 * row / step) * step - row))
        yield "windows", packed.having(overlapping=(dims[-2], row // 2))
    yield "offset", packed.having(offset=(1,))
    yield "offset and aligned", packed.having(offset=(_WELL_ALIGNED,))
    for at, dim in enumerate(dims):
        yield f"expanded {at}", packed.having(expanded=(dim,))
    if len(dims) > 1:
        yield "expanded", packed.having(expanded=tuple(dims))
    for stride in (1, prod(shape) + 2 | 1):
        laid = packed.having(size_one=(stride,))
        if laid.layout != packed.layout:
            yield f"size one, {'long' if stride > 1 else 'short'}", laid
    yield "conjugate", packed.having(conjugate=())
    if dims:
        yield "negative", packed.having(negative=(), gapped=(1,), offset=(1,))


def _close_to(given: Arrangement) -> Iterator[tuple[str, Arrangement]]:
    yield "given, offset", given.having(offset=(1,))
    yield "given, offset and aligned", given.having(offset=(_WELL_ALIGNED,))
    for dim in [dim for dim in given.order if dim in given.long_dims][:-1]:
        yield f"given, padded {dim}", given.padded_after(dim)


def far_dims(shape: tuple[int, ...]) -> tuple[int, ...]:
    """With two slices, an index past 32 bits would need a stride past 32 bits."""
    return tuple(dim for dim, size in enumerate(shape) if 3 <= size <= MOST_FAR_SLICES)


def _alike(choices: Mapping[str, Layouts]) -> Iterator[Layouts]:
    """A fast path may test for that."""
    labels = dict.fromkeys(label for named in choices.values() for label in named)
    for label in (label for label in labels if not label.startswith("far")):
        yield {name: named[label] for name, named in choices.items() if label in named}


def _mixed(choices: Mapping[str, Layouts]) -> Iterator[Layouts]:
    """Each unlike its neighbours."""
    kinds = ("transposed", "gapped", "padded 0", "offset")
    usual = {name: [named[k] for k in kinds if k in named] for name, named in choices.items()}
    for turn in range(len(kinds)):
        yield {
            name: some[(turn + at) % len(some)]
            for at, (name, some) in enumerate(usual.items())
            if some
        }


def _drawn(choose: Choices, slot: Slot) -> Arrangement:
    laid = Arrangement(slot.given.shape)
    dims = laid.long_dims

    def wanted(trait: str, one_in: int) -> bool:
        return choose.one_in(one_in) and trait in slot.traits

    if wanted("permuted", 2):
        order = tuple(choose.shuffled(laid.order))
        laid = laid.having(permuted=order) if [d for d in order if d in dims] != dims else laid
    if wanted("expanded", 6) and dims:
        laid = laid.having(expanded=(choose.pick(dims),))
    if wanted("gapped", 3) and dims:
        laid = laid.having(gapped=(choose.between(1, 2),))
    outer = [dim for dim in laid.order if dim in dims and dim not in laid["expanded"]][:-1]
    if wanted("padded", 3) and outer:
        laid = laid.padded_after(choose.pick(outer), most=choose.pick((1, 2, 3, 4, 8, ALIGNED)))
    if wanted("offset", 3):
        laid = laid.having(offset=(choose.pick((1, 2, 3, 5, ALIGNED, _WELL_ALIGNED)),))
    if wanted("size_one", 3) and 1 in laid.shape:
        laid = laid.having(size_one=(choose.between(0, 9),))
    return laid.having(conjugate=()) if wanted("conjugate", 3) else laid
