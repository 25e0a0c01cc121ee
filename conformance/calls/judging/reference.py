"""Compare a packed call with the user's reference for it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, cast

import torch
from torch import Tensor

from stridecheck.conformance.calls.judging.describing import wrong_form, wrong_values
from stridecheck.conformance.calls.judging.expectation import Expectation, form
from stridecheck.conformance.calls.judging.widening import Widening, wider
from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.options import is_among
from stridecheck.conformance.calls.running.outcome import ASPECTS, Outcome, Place
from stridecheck.conformance.calls.running.runs import Values
from stridecheck.conformance.calls.running.watch import Watch, Watching
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.rounding.finer import far_from_both, tolerance_for
from stridecheck.conformance.rounding.tensors import coarsest, rounds, typical
from stridecheck.conformance.tensors import packed, same
from stridecheck.reports.gaps import Gap, NotChecked, Reason
from stridecheck.strategies.calls.trial import INCOMING

_FEW = 16  # elements
_SLACK = 0.375  # a nudge of a half float is about three times as large as its rounding


def reference_of(call: Call) -> Call:
    reference = Call(call.options.reference, *call.given, like=call.fn)
    reference.options, reference.has_margins = call.options, False
    return reference


def counterparts(call: Call, reference: Call) -> dict[str, str]:
    """The reference's names for the tensors that the call holds: the very same, or their equals."""
    theirs, found = {id(way.thing): name for name, way in reference.held.items()}, {}
    for name, way in call.held.items():
        if id(way.thing) in theirs:
            found[name] = theirs[id(way.thing)]
        elif all(name in c.held and name in c.tensors for c in (call, reference)):
            found |= {name: name} if same(way.thing, reference.tensors[name]) else {}
    return found


class Against:
    """Only the example's own values are compared: the reference may hold for no others."""

    def __init__(
        self,
        call: Call,
        twin: Expectation,
        reference: Call,
        run: Callable[[Values, Watching], Outcome],
    ) -> None:
        self._call, self._twin, self._run = call, twin, run
        self._theirs = counterparts(call, reference)
        reference.options, reference.differentiates = call.options, twin.outcome.differentiable
        self._expected = Expectation(run, self._values, Watch, call.options, False, set())
        self.gaps: set[Gap] = set()
        self.left_open: dict[Place, tuple[int, int]] = {}  # how many elements, of how many

    def first(self, spare: set[Place]) -> Divergence | None:
        """What the reference writes is no scratch space, unless the user says so."""
        call, ours, theirs = self._call, self._twin.outcome, self._expected.outcome
        own = {name: name for name in call.names} | {to: n for n, to in self._theirs.items()}
        others = [p for p in theirs.parts if p.aspect == "result" or p.name in own]
        places = [*ours.parts, *(Place(p.aspect, own.get(p.name, p.name)) for p in others)]
        due = {Place("write", n) for n in theirs.written if not is_among(n, call.scratch)}
        idle = {Place("write", n) for n in ours.inputs if is_among(n, [INCOMING])}
        idle |= {Place("write", name) for name in ours.stored} | self._twin.formless | spare - due
        compared = [place for place in dict.fromkeys(places) if place not in idle]
        compared.sort(key=lambda place: [*ASPECTS].index(place.aspect))
        return next(filter(None, map(self._at, compared)), None)

    def _at(self, place: Place) -> Divergence | None:
        ours, theirs = self._twin.outcome, self._expected.outcome
        there = Place(place.aspect, self._theirs.get(place.name, place.name))
        wanted, got = theirs.parts.get(there), ours.parts.get(place)
        is_gradient = place.aspect in ("gradient", "second")
        is_unmatched = place.name in self._call.held.keys() - self._theirs.keys()
        is_renamed = place.aspect == "second" and any(n != to for n, to in self._theirs.items())
        if is_unmatched or is_renamed or (is_gradient and wanted is None):
            if is_gradient or place.name in ours.written:
                self.gaps.add(Reason.NOT_AGAINST_REFERENCE(place))
            return None
        if place.aspect == "write" and not {place.name, there.name} & (
            ours.written | theirs.written
        ):
            return None
        if is_gradient and not isinstance(wanted, Tensor):  # None stands for zeros
            wanted = torch.zeros_like(got) if isinstance(got, Tensor) else got
        elif is_gradient and isinstance(wanted, Tensor) and not isinstance(got, Tensor):
            got = None if wanted.any() else wanted
        if form(wanted) != form(got):
            return wrong_form(place, wanted, got, self._expected.tolerance(there))
        if not isinstance(wanted, Tensor) or not isinstance(got, Tensor) or same(wanted, got):
            return None
        return self._in_values(place, there, wanted, got)

    def _in_values(
        self, place: Place, there: Place, wanted: Tensor, got: Tensor
    ) -> Divergence | None:
        expected, inputs = self._expected, self._twin.outcome.inputs.values()
        if expected.has_own_tolerance:
            wrong, rtol = expected.mismatch(there, wanted, got), 0.0
        else:
            exact, terms = self._exact(there, wanted), max((x.numel() for x in inputs), default=0)
            rtol = tolerance_for(wanted, exact, terms) if rounds(wanted) else 0
            wrong = expected.among_steady(there, far_from_both(wanted, exact, got, rtol), wanted)
            if self._call.is_drawn and terms <= _FEW and rtol:  # so few do not tell their own scale
                scale = max((typical(x) for x in inputs if rounds(x)), default=0)
                wrong = wrong.where(wrong.errors > coarsest([got.dtype]).rounding * scale)
        # Elements that nothing wrote are a finding of their own, unless they are all.
        if place not in self._twin.untouched or is_among(place.name, self._call.scratch):
            wrong = self._twin.among_steady(place, wrong, got)
        count = wanted.numel() - expected.steady(there)
        if wrong.size and not self._is_exact:
            slack = _SLACK if coarsest([got.dtype]).is_half else 1
            wrong, ties = expected.beyond_noise(there, wrong, wanted, slack)
            count += ties
        self.left_open |= {place: (count, got.numel())} if count else {}
        if not wrong.size:
            return None
        usual = expected.tolerance(there) or (0, 0)
        return wrong_values(place, wanted, got, wrong, (max(rtol, usual[0]), usual[1]))

    def _exact(self, there: Place, wanted: Tensor) -> Tensor:
        exact = self._finer and self._finer.parts.get(there)
        if isinstance(exact, Tensor) and exact.shape == wanted.shape:
            return exact.to(wanted.dtype)
        self.gaps.add(Reason.NO_FINER_REFERENCE())
        return wanted

    @property
    def _is_exact(self) -> bool:
        finer = self._finer
        return bool(finer and not finer.error and cast(Widening, finer.watch).is_exact)

    @cached_property
    def _finer(self) -> Outcome | None:
        """A parameter is widened only as it is read: a new dtype would cost it its hooks."""

        def values(name: str, example: Tensor) -> Any:
            x = self._values(name, example)
            return wider(x) if name in self._call.names or is_among(name, [INCOMING]) else x

        floats = [d for d in self._expected.dtypes if d.is_floating_point and d.itemsize > 1]
        narrow = max(floats, key=lambda dtype: torch.finfo(dtype).eps, default=torch.float32)
        with suppress(NotChecked):
            return self._run(values, partial(Widening, narrow=narrow))
        return None

    def _values(self, name: str, example: Tensor) -> Tensor:
        given: Mapping[str, Tensor] = self._twin.outcome.inputs
        is_ours = (
            is_among(name, [INCOMING]) and name in given and given[name].shape == example.shape
        )
        return given[name] if is_ours else packed(example)
