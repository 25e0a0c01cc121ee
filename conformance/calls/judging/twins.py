"""The oracle for one call: it runs the call, and knows what each trial of it should give."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, partial
from math import inf

import msgspec
import torch
from torch import Tensor

from stridecheck.conformance.calls.devices import DeviceLost, minding
from stridecheck.conformance.calls.judging.describing import faulted, strayed
from stridecheck.conformance.calls.judging.expectation import Expectation
from stridecheck.conformance.calls.judging.reference import Against, reference_of
from stridecheck.conformance.calls.judging.refusals import (
    described,
    gist,
    is_deliberate,
    is_from_torch,
)
from stridecheck.conformance.calls.judging.variants import Changes, Variant, changes_for
from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.options import is_among
from stridecheck.conformance.calls.running.outcome import Outcome, Place
from stridecheck.conformance.calls.running.placing import Layouts, Supplies, require_memory
from stridecheck.conformance.calls.running.runs import How, Run, Tile, Values
from stridecheck.conformance.calls.running.strays import Probe
from stridecheck.conformance.calls.running.watch import Unwatched, Watch, Watching
from stridecheck.conformance.calls.state.state import State
from stridecheck.conformance.calls.triton.on_cpu import mend_if_interpreting
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.rounding.tensors import coarsest
from stridecheck.conformance.tensors import packed
from stridecheck.conformance.torch_internals.dynamo import Recompiling, may_run_uncompiled
from stridecheck.conformance.torch_internals.ops import real_aten_ops
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.gaps import Gap, NotChecked, Reason
from stridecheck.strategies.calls.trial import INCOMING, Trial

_NO_TILE, _NO_PROBE, _PLAIN = Tile(), Probe(), How()


class FailsAsGiven(Exception):
    """The call fails on the user's own arguments."""

    def __init__(self, message: str, error: BaseException) -> None:
        super().__init__(message)
        self.error = error


class WrongAsGiven(Exception):
    """It fails on packed arguments, and that is a finding."""

    def __init__(self, divergence: Divergence) -> None:
        self.divergence = divergence


class Twins:
    has_guard_pages = False  # which may end the process
    reads_margins: bool | None = None  # once that has been asked

    def __init__(self, call: Call, beat: Callable[[], None] = lambda: None) -> None:
        """`beat` is called before each run. Raises FailsAsGiven, WrongAsGiven and NotChecked."""
        require_memory(call.tensors.values())
        self.call, self._beat = call, beat
        self.gaps: list[Gap] = []
        copied = call.tensors.keys() | call.repeats.keys()
        # The copy of a tensor shares its attributes, such as `main_grad`.
        others = [vars(x) if name in copied else x for name, x in zip(call.names, call.leaves)]
        self.moved: set[int] = set()  # by any run, as State tells it
        self.refusals: set[Hashable] = set()  # the errors that have been seen to ignore values
        self.settled: set[Trial] = set()  # those that have been tried, and did not fail
        self._examples = {name: packed(x) for name, x in call.tensors.items()}
        self._supplies, self._recompiling = Supplies(), Recompiling()
        self._latest: dict[Variant, Expectation] = {}
        self.start: Layouts = {}  # for the tensors that a trial does not lay out
        self._watch, self._twice = Watch, False
        self._dtypes: set[torch.dtype] = set()  # that a mode saw, if it is then left off
        self.changes: Changes = {}  # for a trial with distinct values
        self.reference = None if call.options.reference is None else reference_of(call)
        held = [way.thing for c in (call, self.reference) if c for way in c.held.values()]
        mend_if_interpreting()
        self.state = State(
            (call.fn, call.options.reference), others, held, call.devices, call.is_a_copy
        )
        try:
            self._run_the_example()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._recompiling.close()
        self.state.finish()

    def _run_the_example(self) -> None:
        call = self.call
        if any(map(torch.nn.parameter.is_lazy, self.state.every(Tensor))):
            raise BadInput("a lazy module has no parameters yet; call it once before it is checked")
        if self.reference:  # first, since sizes that it refuses may crash a kernel
            self._try_the_reference()
        self.given = self._as_given()
        varied = {name: self._examples[name] for name in call.tensors if not call.is_fixed(name)}
        self.changes = changes_for(varied, coarsest(self.given.dtypes).is_half)
        if self.changes and self._runs_away():
            self.changes = {}
            self.gaps.append(Reason.RUNS_AWAY())
        if self.given.outcome.watch.ops > call.most_watched:
            self.gaps.append(Reason.LONG(f"{call.most_watched:,}"))
        if not self._needs_a_mode():
            self._watch, self._dtypes = (
                Unwatched,
                set() if call.prefers_no_mode else self.given.dtypes,
            )
            self.given = self._as_given()
        elif call.compiles and may_run_uncompiled():
            raise NotChecked(Reason.NEEDS_A_MODE())
        self.starts_packed = True
        if (start := call.starting_layouts(packed=True)) != self.start:
            own, self.start = self.start, start
            twin = self._expect(Variant())
            self.starts_packed = not twin.outcome.error
            self.given, self.start = (twin, start) if self.starts_packed else (self.given, own)
        if self.given.outcome.has_own_rules:
            how = How(twice=True, is_example=True)
            again = self._once(call, self.start, self.given.values, self._watch, how)
            self._twice = not again.error and again.has_own_rules
            self.given = self._expect(Variant()) if self._twice else self.given
            if not self._twice and any(place.aspect == "second" for place in again.parts):
                self.gaps.append(Reason.NO_SECOND_RULE())

    def _runs_away(self) -> bool:
        """On distinct values, as a solver does whose matrix is no longer symmetric."""
        if (most := self.call.most_watched) == inf:
            return False
        values = Variant(is_distinct=True).values(self._examples, self.changes)
        return self._run({}, values, Watch).watch.ops > max(most, 4 * self.given.outcome.watch.ops)

    def _needs_a_mode(self) -> bool:
        given, outcome = self.given, self.given.outcome
        if given.unsteady or given.unwritten:
            return True
        if self.call.prefers_no_mode:
            return bool(self.moved)
        has_kernels = outcome.watch.is_needed or outcome.strays or outcome.launches.accesses
        is_short = outcome.watch.ops <= self.call.most_watched
        return bool(is_short or has_kernels or self.call.devices)  # whose new memory is not spoiled

    def expectation(self, trial: Trial) -> Expectation:
        """Of those for layouts that overlap only the latest is kept, to bound the memory."""
        if (variant := Variant.of(trial)) == Variant():
            return self.given
        if variant not in self._latest:
            self._latest = {each: x for each, x in self._latest.items() if not each.overlaps}
            self._latest[variant] = self._expect(variant)
        return self._latest[variant]

    def has_expectation(self, trial: Trial) -> bool:
        return Variant.of(trial) in (Variant(), *self._latest)

    def outcome(
        self,
        trial: Trial,
        watch: Watching | None = None,
        tile: Tile = _NO_TILE,
        probe: Probe = _NO_PROBE,
        restrided: tuple[str, tuple[int, ...]] = _PLAIN.restrided,
    ) -> Outcome:
        values, is_example = self.expectation(trial).values, not trial.layouts or bool(probe.guard)
        how = How(tile, probe, trial.config, is_example=is_example, restrided=restrided)
        try:
            return self._run(dict(trial.layouts), values, watch or self._watch, how)
        except DeviceLost as lost:
            is_varied = trial.layouts or trial.config or probe != _NO_PROBE
            lost.trial = trial if is_varied and tile == _NO_TILE else None
            raise

    @cached_property
    def against_reference(self) -> tuple[Divergence | None, Against]:
        assert self.reference
        against = Against(self.call, self.given, self.reference, self._run_the_reference)
        return against.first(self.spare), against

    def tiled_twin(self, trial: Trial, tile: Tile) -> Outcome:
        return self._run({}, self.expectation(trial).values, self._watch, How(tile))

    def on_constants(self, layouts: Layouts) -> Iterator[Outcome]:
        """With every element 0, and then 1."""
        for fill in (torch.zeros_like, torch.ones_like):
            yield self._run(layouts, lambda _, x, fill=fill: fill(packed(x)), self._watch)  # type: ignore[misc]

    def is_scratch(self, name: str) -> bool:
        """Unless the user says, it is what autograd hands over, and the packed call overwrites."""
        call, outcome = self.call, self.given.outcome
        if is_among(name, call.scratch) or call.options.scratch is not None:
            return is_among(name, call.scratch)
        if name not in outcome.written or not outcome.differentiable or name in call.held:
            return False
        if name in call.tensors:
            return call.tensors[name].requires_grad and name not in outcome.returned
        return is_among(name, [INCOMING])

    @cached_property
    def spare(self) -> set[Place]:
        """The parts that may hold anything. Never all the results, but for what is unwritten."""
        parts = self.given.outcome.parts
        results = {place for place in parts if place.aspect == "result"}
        named = {place for place in results if is_among(place.name, self.call.scratch)}
        spare = {
            place for place in parts if place.aspect == "write" and self.is_scratch(place.name)
        }
        return spare | named if named != results else spare

    @property
    def answers(self) -> list[Place]:
        outcome = self.given.outcome
        return [p for p in outcome.parts if p.aspect != "write" or p.name in outcome.written]

    def _try_the_reference(self) -> None:
        try:
            outcome = self._run_the_reference(lambda _, x: packed(x), Watch)
            error = None if outcome.differentiable else outcome.error
        except DeviceLost as lost:
            error = lost.error
        if error and self.call.is_drawn:
            raise NotChecked(Reason.REFERENCE_RAISES(gist(error)))
        if error:
            raise FailsAsGiven(f"the reference for {self.call.name} fails on its arguments", error)

    def _run_the_reference(self, values: Values, watch: Watching) -> Outcome:
        assert self.reference
        layouts = self.reference.starting_layouts(packed=False)
        with real_aten_ops():
            return self._passes(self.reference, layouts, values, watch, _PLAIN)

    def _as_given(self, is_packed: bool = False) -> Expectation:
        call, self.start = self.call, self.call.starting_layouts(is_packed)
        try:
            given = self._expect(Variant())
        except DeviceLost as lost:
            if call.is_drawn:  # at sizes of our choice, which it has not refused
                raise WrongAsGiven(faulted(lost)) from None
            raise
        if not (error := given.outcome.error):
            return given
        if strays := given.outcome.strays:
            if not is_packed:
                return self._as_given(True)
            raise WrongAsGiven(strayed(strays[0]))
        in_backward = bool(given.outcome.differentiable)
        if not in_backward and (lent := call.tensors.keys() & call.held.keys()):
            self.gaps.append(Reason.NEEDS_ITS_MEMORY())
            call.tensors = {name: x for name, x in call.tensors.items() if name not in lent}
            return self._as_given()
        if call.is_drawn and (not in_backward or call.has_own_leaves):
            if is_deliberate(error) or (not self.reference and is_from_torch(error)):
                raise NotChecked(Reason.SIZES_REFUSED(gist(error)))
            raise WrongAsGiven(Divergence("raises", "error", None, described(error)))
        if not in_backward:
            raise FailsAsGiven(f"{call.name} fails on the arguments that it was given", error)
        if call.needs_its_backward and call.has_own_leaves:
            raise FailsAsGiven(
                f"the backward pass of {call.name} fails on the arguments that it was given "
                "(gradients=False leaves it out)",
                error,
            )
        self.gaps.append(Reason.BACKWARD_RAISES(gist(error)))
        call.options = msgspec.structs.replace(call.options, gradients=False)
        return self._as_given()

    def _expect(self, variant: Variant) -> Expectation:
        return Expectation(
            partial(self._run, {}, how=How(is_example=not variant.overlaps)),
            variant.values(self._examples, self.changes),
            self._watch,
            self.call.options,
            bool(variant.overlaps),
            self._dtypes,
        )

    def _run(self, layouts: Layouts, values: Values, watch: Watching, how: How = _PLAIN) -> Outcome:
        return self._passes(self.call, {**self.start, **layouts}, values, watch, how)

    def _passes(
        self, call: Call, layouts: Layouts, values: Values, watch: Watching, how: How
    ) -> Outcome:
        """A backward pass may use up what was saved, so a second order has a run of its own."""
        outcome = self._once(call, layouts, values, watch, how)
        if self._twice and not outcome.error:
            again = self._once(
                call, layouts, values, lambda _: outcome.watch, how._replace(twice=True)
            )
            outcome.parts |= {p: y for p, y in again.parts.items() if p.aspect == "second"}
            outcome.inputs, outcome.error = again.inputs | outcome.inputs, again.error
            outcome.strays += again.strays
        return outcome

    def _once(
        self, call: Call, layouts: Layouts, values: Values, watch: Watching, how: How
    ) -> Outcome:
        self._beat()
        self._recompiling.lift_the_limit()
        run = Run(call, self._supplies, values, layouts, watch, how)
        try:
            with minding(call.devices):
                return run.outcome()
        finally:
            self.moved |= self.state.restore(run.holders)
