"""Which trials a call gets. Its tensors take each layout together, so that many cost no more calls
than a few. They take each one apart only once something has failed."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from math import ceil, prod
from typing import NamedTuple

from stridecheck.strategies.calls.arrangement import ALIGNED, Arrangement
from stridecheck.strategies.calls.trial import BOUNDS, INCOMING, CallKey, Trial
from stridecheck.strategies.choices import Choices, seeded

MOST_EXAMPLES = 100_000
MOST_CONFIGS = 32
MOST_FAR_SLICES = 4096  # each takes a page of real memory
LARGE = 2**18  # elements, past which a tensor's size is most of a trial's cost
_MOST_GROUPS = 10  # of tensors that are laid out while the others are packed
_USUAL_EXAMPLES = 8
_FEW_ACCESSES = 200
_WELL_ALIGNED = 128  # cells
Layouts = dict[str, Arrangement]


class Slot(NamedTuple):
    """A tensor that can be laid out."""

    given: Arrangement  # as the user has it
    traits: frozenset[str]  # those that it may be given
    far: tuple[int, ...] = ()  # the dimensions that may be far
    is_held: bool = False  # by a module or another object, which may hold hundreds
    is_index: bool = False  # or a mask: kernels have fast paths for those that are expanded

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

    @property
    def is_large(self) -> bool:
        return any(prod(slot.given.shape) > LARGE for slot in self.slots.values())

    @property
    def has_layouts(self) -> bool:
        varied = (
            n for n, named in self.choices.items() if named or "shared" in self.slots[n].traits
        )
        return self._is_in_focus([*varied])

    def trials(self) -> list[Trial]:
        """Packed tensors come first. Far strides come last, as the likeliest to crash."""
        choices = self.choices
        mixed, alike, dull = [*_mixed(choices)], [*_alike(choices)], self.dull
        laid = self._of(self._alone(choices, "transposed", "gapped"), dull)
        # Gaps show a wrong read whatever the values, so these keep the example's own.
        laid += self._of([*self._alone(choices, "padded 0", "gapped"), *mixed[:1]], False)
        laid += self._of([*self._indices(choices), *alike], dull)
        if self.is_brief:
            few = [*mixed, *(e for e in alike if any("size_one" in x for x in e.values()))]
            laid = self._of(few * self.is_cheap, dull)
        unaligned = {name: named["offset"] for name, named in choices.items() if "offset" in named}
        # The interpreter checks bounds in every trial, and is slow.
        asks = [each for each in self.asks if each != BOUNDS or self.is_cheap or not self.is_brief]
        trials = [Trial(self.call, asks=each) for each in asks]
        trials += [Trial(self.call, asks=BOUNDS).laid_out(unaligned)] * (BOUNDS in asks)
        trials += [Trial(self.call), Trial(self.call, distinct=dull), *laid]
        trials += [
            Trial(self.call, tuple(each.items()), dull and bool(each), config)
            for config in range(1, min(self.configs, MOST_CONFIGS))
            for each in ({}, *mixed * (not self.is_brief))
        ]
        own = {name: slot.given.having(shared=()) for name, slot in self.slots.items()}
        shared = {name: laid for name, laid in own.items() if self.slots[name].takes(laid)}
        trials += self._of([shared], distinct=False) + self.drawn(range(self.examples))
        return sorted(dict.fromkeys(trials), key=lambda trial: trial.is_far)

    def apart(self) -> Iterator[Trial]:
        """For a call that has failed, as one tensor's bug may hide another's."""
        choices = {} if self.is_brief else self.choices
        held = {name: named for name, named in choices.items() if self.slots[name].is_held}
        alone = [
            {name: laid}
            for name, named in choices.items()
            for laid in named.values()
            if name not in held or "far" in laid
        ]
        together = [each for each in _alike(held) if not any("far" in x for x in each.values())]
        layouts, done = [*alone, *together, *_mixed(held), *_mixed(choices)], {*self.trials()}
        trials = self._of(layouts, distinct=False) + self._of(layouts, self.dull)
        left = (trial for trial in dict.fromkeys(trials) if trial not in done)
        yield from sorted(left, key=lambda trial: trial.is_far)

    @property
    def choices(self) -> dict[str, Layouts]:
        """Each tensor's layouts, by their labels."""
        return {name: _named_for(slot, self.starts_packed) for name, slot in self.slots.items()}

    def drawn(self, indexes: range) -> list[Trial]:
        """A trial depends on the seed and its index, and on nothing else."""
        trials = []
        for at in indexes if self.slots else ():
            choose = seeded(f"{self.seed}/{at}")
            trials.append(Trial(self.call, (), self.dull).laid_out(self._draw(choose)))
        return [trial for trial in dict.fromkeys(trials) if self._is_in_focus(dict(trial.layouts))]

    def _of(self, layouts: Iterable[Layouts], distinct: bool) -> list[Trial]:
        wanted = (each for each in layouts if self._is_in_focus(each))
        return [Trial(self.call, tuple(each.items()), distinct) for each in wanted]

    @property
    def _groups(self) -> list[list[str]]:
        held = [name for name, slot in self.slots.items() if slot.is_held]
        given = [name for name, slot in self.slots.items() if not slot.is_held]
        return [*(given[at::_MOST_GROUPS] for at in range(_MOST_GROUPS)), held]

    def _alone(self, choices: Mapping[str, Layouts], *labels: str) -> Iterator[Layouts]:
        """In the first of these that it has. A fast path may test only the other tensors."""
        for group in self._groups:
            having = ((n, [choices[n][k] for k in labels if k in choices[n]]) for n in group)
            yield {name: some[0] for name, some in having if some}

    def _indices(self, choices: Mapping[str, Layouts]) -> Iterator[Layouts]:
        """While the other arguments are packed, if there are any."""
        slots = self.slots.items()
        given = sum(not slot.is_held and not name.startswith(INCOMING) for name, slot in slots)
        for group in self._groups if given > 1 else ():
            yield from _alike({n: choices[n] for n in group if self.slots[n].is_index}, "expanded")

    def _is_in_focus(self, names: Collection[str]) -> bool:
        return bool(self.focus.intersection(names) if self.focus else names)

    def _draw(self, choose: Choices) -> Layouts:
        layouts: Layouts = {}
        for name, slot in self.slots.items():
            alike = [laid for laid in layouts.values() if laid.shape == slot.given.shape]
            laid = choose.pick(alike) if alike and choose.one_in(3) else _drawn(choose, slot)
            if laid.traits and slot.takes(laid) and not choose.one_in(4):
                layouts[name] = laid
        return layouts


@lru_cache(maxsize=256)
def _named_for(slot: Slot, starts_packed: bool) -> Layouts:
    packed = Arrangement(slot.given.shape)
    start = packed if starts_packed else slot.given
    every = {**dict(_named(packed)), "given": slot.given, "packed": packed}
    every |= {f"far {dim}": packed.having(far=(dim,)) for dim in slot.far}
    if not starts_packed:  # it may refuse all those
        every |= dict(_close_to(start))
    return {label: laid for label, laid in every.items() if laid != start and slot.takes(laid)}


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
    for at, dim in enumerate(reversed(dims)):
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


def sparing(trials: Iterable[Trial], blamed: Collection[str]) -> Iterator[Trial]:
    """Each without the tensors that have been `blamed` by the time it is taken."""
    done = set()
    for whole in trials:
        trial = whole.laid_out({name: laid for name, laid in whole.layouts if name not in blamed})
        if trial not in done:
            done.add(trial)
            yield trial


def usual_examples(slots: Iterable[Slot]) -> int:
    """The named layouts have few of the orders of four dimensions. With fewer, draws add little."""
    return _USUAL_EXAMPLES * any(not s.is_held and len(s.given.long_dims) > 3 for s in slots)


def far_dims(shape: tuple[int, ...], most: int = MOST_FAR_SLICES) -> tuple[int, ...]:
    """With two slices, an index past 32 bits would need a stride past 32 bits."""
    return tuple(dim for dim, size in enumerate(shape) if 3 <= size <= most)


def _alike(choices: Mapping[str, Layouts], kind: str = "") -> Iterator[Layouts]:
    """A fast path may test for that."""
    labels = dict.fromkeys(label for named in choices.values() for label in named)
    for label in (label for label in labels if label.startswith(kind)):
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
