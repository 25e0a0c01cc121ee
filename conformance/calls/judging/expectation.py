"""What a call gives on packed copies of some values, and how surely."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from stridecheck.conformance.calls.running.options import CallOptions
from stridecheck.conformance.calls.running.runs import Outcome, Place, Values
from stridecheck.conformance.rounding.nudges import nudged
from stridecheck.conformance.rounding.precision import Precision
from stridecheck.conformance.rounding.tensors import (
    Mismatch,
    Noise,
    beyond,
    coarsest,
    is_inexact,
    rounds,
)
from stridecheck.conformance.tensors import same

_RUNS_IF_UNSTEADY = 12  # so that a coin does not pass for steady
_NUDGES_AT_ONCE = 4
_MOST_NUDGES = 32
_SHOVE = 1e-4  # of an element's size: far more than a long sum in float32 is rounded
_SHOVES = 16
_A_JUMP = 0.01  # of an element's size: no longer rounding, though rounding may have caused it

Runner = Callable[[Values, int], Outcome]  # also takes what to fill new tensors with


def form(part: Any) -> Any:
    """All of a part but a tensor's values."""
    if isinstance(part, Tensor):
        return f"shape {tuple(part.shape)}, {part.dtype}, on {part.device}"
    return "nothing" if part is None else part


class Expectation:
    def __init__(
        self, run: Runner, values: Values, options: CallOptions, repeated: bool = False
    ) -> None:
        """`repeated` says that we have made some values equal, for an expanded layout."""
        self._repeated = repeated
        self._run, self._values, self._options = run, values, options
        self.outcome = outcome = run(values, 1)
        self.unsteady: dict[Place, Tensor] = {}  # the elements that differ from run to run
        self.formless: set[Place] = set()  # the parts that change even in shape
        self._noise: dict[Place, Noise] = {}
        self._jumping: dict[Place, Tensor] = {}
        self._nudges = 0
        self._errors: list[BaseException] = []  # that nudging brought about
        for done in range(_RUNS_IF_UNSTEADY) if not outcome.error else ():
            self._compare_with(run(values, done % 2))
            if not self.unsteady and not self.formless:
                break

    def steady(self, place: Place) -> int:
        """How many elements of a part can be compared."""
        part = self.outcome.parts[place]
        if place in self.formless or not isinstance(part, Tensor):
            return 0
        return part.numel() - (int(self.unsteady[place].sum()) if place in self.unsteady else 0)

    def mismatch(self, place: Place, actual: Tensor) -> tuple[Mismatch, int]:
        """The wrong elements, and how many more jumped in a way that nudging explains."""
        expected = self.outcome.parts[place]
        found = self._beyond(expected, actual)
        if place in self.unsteady:
            found = found.where(~self.unsteady[place][found.positions])
        if not found.size or (self._has_own_tolerance and is_inexact(expected)):
            return found, 0
        precision = self._precision(expected)
        while True:
            noise = self._noise.get(place)
            wrong = noise.unexplained(found, precision) if noise else found
            if not wrong.size or not self._nudge():
                break
        if wrong.size and self._repeated and is_inexact(expected):
            if place not in self._jumping:
                self._jumping[place] = self._jumps(place)
            wrong = wrong.where(~self._jumping[place][wrong.positions])
        # What `beyond` allowed is in proportion to the element's size.
        jump = max(_A_JUMP / (precision.rounding or 1), 8)
        return wrong, max(int((found.errors > found.allowed * jump).sum()) - wrong.size, 0)

    def tolerance(self, place: Place) -> tuple[float, float] | None:
        """An `rtol` and an `atol` for all of a part, if it is a tensor."""
        if not isinstance(part := self.outcome.parts.get(place), Tensor):
            return None
        if self._has_own_tolerance and rounds(part):
            return self._options.rtol or 0, self._options.atol or 0
        return (self._noise.get(place) or Noise(part)).tolerance(self._precision(part))

    def may_raise(self, error: BaseException) -> bool:
        """Whether rounding alone can bring this error about, as for a matrix close to singular."""
        while not any(_alike(error, other) for other in self._errors):
            if not self._nudge():
                noisy = any(noise.drowns_it() for noise in self._noise.values())
                return noisy and type(error).__name__.endswith("LinAlgError")
        return not self._run(self._values, 1).error  # if so, the error has stuck to the process

    @property
    def _has_own_tolerance(self) -> bool:
        return self._options.rtol is not None or self._options.atol is not None

    def _precision(self, x: Tensor) -> Precision:
        return coarsest({x.dtype, *self.outcome.dtypes})

    def _beyond(self, expected: Tensor, actual: Tensor) -> Mismatch:
        if self._has_own_tolerance:
            return beyond(expected, actual, self._options.rtol or 0, self._options.atol or 0)
        return beyond(expected, actual, self._precision(expected).rounding, None)

    def _compare_with(self, again: Outcome) -> None:
        for place, part in self.outcome.parts.items():
            other: Any = again.parts.get(place)
            if form(part) != form(other):
                self.formless.add(place)
            elif isinstance(part, Tensor) and not same(part, other):
                positions = self._beyond(part, other).positions
                if len(positions):
                    none = part.new_zeros(part.numel(), dtype=torch.bool)
                    self.unsteady.setdefault(place, none)[positions] = True
        self.formless |= again.parts.keys() - self.outcome.parts.keys()

    def _nudge(self) -> bool:
        """Measure the noise some more, if there is any more to be measured."""
        if self._nudges >= _MOST_NUDGES:
            return False
        for _ in range(_NUDGES_AT_ONCE):
            self._nudges += 1
            outcome = self._run(self._nudged_values(self._nudges), 1)
            if outcome.error:
                self._errors.append(outcome.error.with_traceback(None))
                continue
            for place, part in self.outcome.parts.items():
                other: Any = outcome.parts.get(place)
                if self._is_computed(place) and form(part) == form(other):
                    if place not in self._noise:
                        self._noise[place] = Noise(part)
                    self._noise[place].add(other)
        return True

    def _jumps(self, place: Place) -> Tensor:
        """Equal values can leave a problem with no one answer, as fitting a rotation to one point
        has. Rounding then picks one, and may do so too firmly for a nudge to change it."""
        part = self.outcome.parts[place]
        noise = Noise(part)
        for seed in range(_SHOVES) if self._is_computed(place) else ():
            other = self._run(self._nudged_values(seed, _SHOVE), 1).parts.get(place)
            if isinstance(other, Tensor) and form(part) == form(other):
                noise.add(other)
        return noise.jumps()

    def _is_computed(self, place: Place) -> bool:
        """An argument that the call leaves alone has no noise: it must stay as it is."""
        kept = place.aspect == "write" and place.name not in self.outcome.written
        return isinstance(self.outcome.parts[place], Tensor) and not kept

    def _nudged_values(self, seed: int, least: float = 0.0) -> Values:
        generator, inward = torch.Generator().manual_seed(seed), seed % 4 == 0

        def values(name: str, example: Tensor) -> Tensor:
            x = self._values(name, example)
            return (
                nudged(x, max(self._precision(x).nudge, least), generator, inward)
                if rounds(x)
                else x
            )

        return values


def _alike(one: BaseException, other: BaseException) -> bool:
    return type(one) is type(other) and str(one)[:40] == str(other)[:40]
