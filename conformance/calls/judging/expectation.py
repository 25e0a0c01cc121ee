"""What a call gives on packed copies of some values, and how surely."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from stridecheck.conformance.calls.judging.nudging import Nudging
from stridecheck.conformance.calls.judging.packed_values import PackedValues
from stridecheck.conformance.calls.running.options import CallOptions
from stridecheck.conformance.calls.running.outcome import Outcome, Place
from stridecheck.conformance.calls.running.runs import Values
from stridecheck.conformance.calls.running.watch import Watch, Watching
from stridecheck.conformance.rounding.noise import Noise
from stridecheck.conformance.rounding.nudges import Nudge
from stridecheck.conformance.rounding.precision import Precision
from stridecheck.conformance.rounding.tensors import (
    Mismatch,
    beyond,
    coarsest,
    is_inexact,
    rounds,
    typical,
    workable,
)
from stridecheck.conformance.tensors import same

_RUNS_IF_UNSTEADY = 11  # so that a coin does not pass for steady

Runner = Callable[[Values, Watching], Outcome]


def form(part: Any) -> Any:
    """All of a part but a tensor's values."""
    if isinstance(part, Tensor):
        return f"shape {tuple(part.shape)}, {part.dtype}, on {part.device}"
    return "nothing" if part is None else part


class Expectation:
    def __init__(
        self,
        run: Runner,
        values: Values,
        watch: type[Watch],
        options: CallOptions,
        has_ties: bool,
        dtypes: set[torch.dtype],
    ) -> None:
        """It `has_ties` if we have made values equal, for a layout that overlaps. `dtypes` are
        those that it is known to use."""
        self._has_ties, self._dtypes = has_ties, dtypes
        self._run, self.values, self._options = run, values, options
        self.outcome = run(values, watch)
        self.formless: set[Place] = set()  # the parts that change from run to run even in shape
        self.unsteady: dict[Place, Tensor] = {}  # the elements that do in value
        self.unwritten: dict[Place, Tensor] = {}  # those that go by what new memory holds
        self.untouched: set[Place] = set()  # the parts that are just as they were allocated
        self._noises: dict[bool, Noise[Place]] = {}
        self._watch, self._is_repeated = watch, bool(self.outcome.error)
        if not has_ties:  # such values serve one trial, which seldom needs an excuse
            self.repeat()

    @cached_property
    def not_finite(self) -> int:
        """How many elements are."""
        floats = (y for y in self.outcome.parts.values() if isinstance(y, Tensor) and rounds(y))
        return sum(int((~y.isfinite()).sum()) for y in floats if not y.sum().isfinite())

    @cached_property
    def with_packed_values(self) -> Outcome:
        """Its parts are mostly the plain run's, and then take no more memory."""
        outcome = self._run(self.values, PackedValues)
        for place, y in self.outcome.parts.items():
            other = outcome.parts.get(place)
            if isinstance(y, Tensor) and isinstance(other, Tensor) and same(y, other):
                outcome.parts[place] = y
        return outcome

    @property
    def has_own_tolerance(self) -> bool:
        return self._options.rtol is not None or self._options.atol is not None

    def steady(self, place: Place) -> int:
        """How much of a part can be compared. A text counts as one element."""
        part, left_out = self.outcome.parts[place], self._left_out(place)
        if place in self.formless or not isinstance(part, Tensor):
            return place not in self.formless and str(part).startswith(("'", '"'))
        return part.numel() - (0 if left_out is None else int(left_out.sum()))

    def mismatch(self, place: Place, wanted: Tensor, got: Tensor) -> Mismatch:
        """What plain rounding does not explain."""
        return self.among_steady(place, self._beyond(wanted, got), wanted)

    def among_steady(self, place: Place, found: Mismatch, wanted: Tensor) -> Mismatch:
        if (left_out := self._left_out(place)) is None or len(left_out) != wanted.numel():
            return found
        return found.where(~left_out[found.positions])

    def beyond_noise(
        self, place: Place, found: Mismatch, wanted: Tensor, slack: float = 1
    ) -> tuple[Mismatch, int]:
        """The wrong elements, and how many more were left open."""
        is_measured = self._is_computed(place) and form(wanted) == form(self.outcome.parts[place])
        if not is_measured or (self.has_own_tolerance and is_inexact(wanted)):
            return found, 0
        return self._noise(wanted).judge(
            place, found, self._precision(wanted)._replace(slack=slack)
        )

    def tolerance(self, place: Place) -> tuple[float, float] | None:
        """An `rtol` and an `atol` for all of a part, if it is a tensor."""
        if not isinstance(part := self.outcome.parts.get(place), Tensor):
            return None
        if not rounds(part):
            return 0, 0
        if self.has_own_tolerance:
            return self._options.rtol or 0, self._options.atol or 0
        precision, moved = self._precision(part), self._noise(part).most(place)
        return precision.rounding, precision.allowed(typical(workable(part)), moved)

    @cached_property
    def dtypes(self) -> set[torch.dtype]:
        """Those that it is given, and computes in."""
        given = {x.dtype for x in self.outcome.inputs.values()}
        return given | self.outcome.watch.dtypes | self._dtypes

    def _precision(self, x: Tensor) -> Precision:
        """A double may be a float's `.item()`. Half floats count only where they are seen to."""
        wide = (torch.float32 if coarsest([dtype]).is_half else dtype for dtype in self.dtypes)
        return coarsest({x.dtype, *wide})

    def _beyond(self, wanted: Tensor, got: Tensor) -> Mismatch:
        if self.has_own_tolerance:
            return beyond(wanted, got, self._options.rtol or 0, self._options.atol or 0)
        return beyond(wanted, got, self._precision(wanted).rounding, None)

    def _left_out(self, place: Place) -> Tensor | None:
        return self.unsteady.get(place, self.unwritten.get(place))

    def repeat(self) -> bool:
        """First with other values in new memory. If that differs, chance may be why. Returns
        whether this was yet to be done."""
        if self._is_repeated:
            return False
        watch, self._is_repeated = self._watch, True
        refilled = self._run(self.values, partial(watch, fill=0))
        changed = self._changes(refilled)
        for _ in range(_RUNS_IF_UNSTEADY) if changed or self.formless else ():
            for place, elements in self._changes(self._run(self.values, watch)).items():
                self.unsteady[place] = elements | self.unsteady.get(place, False)
        for place, elements in changed.items():
            if place in self.unsteady:
                self.unsteady[place] |= elements
                continue
            self.unwritten[place] = elements
            pairs = ((o.parts[place], o.watch) for o in (self.outcome, refilled))
            if all(same(part, each.spoil(torch.empty_like(part))) for part, each in pairs):
                self.untouched.add(place)
        return True

    def _changes(self, again: Outcome) -> dict[Place, Tensor]:
        changed = {}
        for place, part in self.outcome.parts.items():
            other: Any = again.parts.get(place)
            if form(part) != form(other):
                self.formless.add(place)
            elif isinstance(part, Tensor) and not same(part, other):
                changed[place] = part.new_zeros(part.numel(), dtype=torch.bool)
                changed[place][self._beyond(part, other).positions] = True
        self.formless |= again.parts.keys() - self.outcome.parts.keys()
        return {place: elements for place, elements in changed.items() if elements.any()}

    def _is_computed(self, place: Place) -> bool:
        """An argument that the call leaves alone has no noise: it must stay as it is."""
        kept = place.aspect == "write" and place.name not in self.outcome.written
        return isinstance(self.outcome.parts.get(place), Tensor) and not kept

    def _noise(self, part: Tensor) -> Noise[Place]:
        """A half float that is given is exact, to a result of finer floats."""
        is_fine = rounds(part) and not coarsest([part.dtype]).is_half
        inputs = self.outcome.inputs.values()
        spares = is_fine and coarsest(x.dtype for x in inputs).is_half
        if spares not in self._noises:
            parts = {p: y for p, y in self.outcome.parts.items() if self._is_computed(p)}
            self._noises[spares] = Noise(
                parts, partial(self._nudged, spares), inputs, self.dtypes, self._has_ties
            )
        return self._noises[spares]

    def _nudged(self, spares_halves: bool, nudge: Nudge) -> dict[Place, Any]:
        def values(name: str, example: Tensor) -> Tensor:
            x = self.values(name, example)
            is_exact = not rounds(x) or (spares_halves and coarsest([x.dtype]).is_half)
            return x if is_exact else nudge(x)

        return self._run(values, partial(Nudging, nudge=nudge)).parts
