"""The oracle for one call: it runs the call, and knows what each trial of it should give."""

from collections.abc import Callable, Iterator
from functools import partial

import msgspec
import torch
from torch import Tensor

from stridecheck.conformance.calls.judging.expectation import Expectation
from stridecheck.conformance.calls.judging.refusals import gist
from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.options import is_among
from stridecheck.conformance.calls.running.runs import Layouts, Outcome, Run, Values
from stridecheck.conformance.calls.running.values import distinct, is_dull
from stridecheck.conformance.calls.running.watch import Unwatched, Watch
from stridecheck.conformance.calls.state.state import State
from stridecheck.conformance.tensors import packed
from stridecheck.conformance.torch_internals.dynamo import may_run_uncompiled
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.gaps import Gap, NotChecked, Reason
from stridecheck.strategies.calls.arrangement import Numbers
from stridecheck.strategies.calls.trial import INCOMING, Trial

Variant = tuple[bool, tuple[tuple[str, Numbers], ...]]  # distinct values, and what is expanded
_GIVEN: Variant = (False, ())


class FailsAsGiven(Exception):
    """The call fails on the user's own arguments."""

    def __init__(self, message: str, error: BaseException) -> None:
        super().__init__(message)
        self.error = error


class Twins:
    def __init__(self, call: Call, beat: Callable[[], None] = lambda: None) -> None:
        """`beat` is called before each run. Raises FailsAsGiven. It is to be closed."""
        self.call, self._beat = call, beat
        self.gaps: list[Gap] = []
        copied = call.tensors.keys() | call.repeats.keys()
        # The copy of a tensor shares its attributes, such as `main_grad`.
        others = [vars(x) if name in copied else x for name, x in zip(call.names, call.leaves)]
        self.moved: set[int] = set()  # by any run, as State tells it
        self._examples = {name: packed(x) for name, x in call.tensors.items()}
        self.dull = dull_tensors(call)
        self._start = call.starting_layouts(packed=False)
        self._latest: dict[Variant, Expectation] = {}
        self._watch, self._dtypes = Watch, set[torch.dtype]()
        devices = [x.device for x in call.tensors.values()]
        self._state = State(call.fn, others, devices, call.is_a_copy)
        try:
            self._run_the_example()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._state.finish()

    def _run_the_example(self) -> None:
        call = self.call
        if any(map(torch.nn.parameter.is_lazy, self._state.tensors())):
            raise BadInput("a lazy module has no parameters yet; call it once before it is checked")
        self.given = self._as_given()
        if call.prefers_no_mode and not (self.moved or self.given.unsteady):
            self._watch, self._dtypes = Unwatched, self.given.outcome.dtypes
            self.given = self._as_given()
        elif call.compiles and may_run_uncompiled():
            raise NotChecked(Reason.NEEDS_A_MODE())
        self.starts_packed = True
        if (start := call.starting_layouts(packed=True)) != self._start:
            own, self._start = self._start, start
            twin = self._expect(_GIVEN)
            self.starts_packed = not twin.outcome.error
            self.given, self._start = (twin, start) if self.starts_packed else (self.given, own)

    def expectation(self, trial: Trial) -> Expectation:
        """Only the latest is kept besides the example's own, to bound the memory."""
        if (variant := _variant(trial)) == _GIVEN:
            return self.given
        if variant not in self._latest:
            self._latest.clear()
            self._latest[variant] = self._expect(variant)
        return self._latest[variant]

    def outcome(self, trial: Trial, watch: type[Watch] | None = None) -> Outcome:
        return self._run(dict(trial.layouts), self._values(_variant(trial)), 1, watch)

    def arguments(self, trial: Trial) -> dict[str, Tensor]:
        layouts = self._start | dict(trial.layouts)
        return Run(self.call, self._values(_variant(trial)), layouts).arguments()

    def on_constants(self, layouts: Layouts) -> Iterator[Outcome]:
        """With every element 0, and then 1."""
        for fill in (torch.zeros_like, torch.ones_like):
            yield self._run(layouts, lambda _, x, fill=fill: fill(packed(x)), 1)  # type: ignore[misc]

    def is_scratch(self, name: str) -> bool:
        """By default, whatever has a gradient is, unless the call has no other way to answer."""
        call, outcome = self.call, self.given.outcome
        if call.scratch is not None:
            return is_among(name, call.scratch)
        answers = any(
            p.aspect == "result" and isinstance(y, Tensor) for p, y in outcome.parts.items()
        )
        if name in call.tensors:
            return call.tensors[name].requires_grad and answers and name not in outcome.returned
        return is_among(name, [INCOMING])

    def _as_given(self) -> Expectation:
        call, given = self.call, self._expect(_GIVEN)
        if not (error := given.outcome.error):
            return given
        if not given.outcome.differentiable:  # it did not get as far as its backward pass
            raise FailsAsGiven(f"{call.name} fails on the arguments that it was given", error)
        if call.needs_its_backward:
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
            partial(self._run, {}), self._values(variant), self.call.options, bool(variant[1])
        )

    def _run(
        self, layouts: Layouts, values: Values, fill: int, watch: type[Watch] | None = None
    ) -> Outcome:
        self._beat()
        run = Run(self.call, values, {**self._start, **layouts}, fill, watch or self._watch)
        try:
            outcome = run.outcome()
            outcome.dtypes |= self._dtypes
            return outcome
        finally:
            self.moved |= self._state.restore()

    def _values(self, variant: Variant) -> Values:
        varied, expanded = variant[0], dict(variant[1])

        def values(name: str, example: Tensor) -> Tensor:
            x = self._examples.get(name, example)
            if varied and name in self.dull:
                x = distinct(x, self.dull.index(name))
            if name not in expanded:
                return x
            if max(expanded[name]) >= x.dim():
                raise NotChecked(Reason.OTHER_SHAPE())
            once = tuple(slice(1 if dim in expanded[name] else None) for dim in range(x.dim()))
            return x[once].expand(x.shape).contiguous()

        return values


def dull_tensors(call: Call) -> list[str]:
    """The arguments whose values are replaced in a trial with distinct values."""
    varied = {name: x for name, x in call.tensors.items() if not is_among(name, call.skipped)}
    return [name for name, x in varied.items() if is_dull(packed(x))]


def _variant(trial: Trial) -> Variant:
    expanded = [(name, laid["expanded"]) for name, laid in trial.layouts if "expanded" in laid]
    return trial.distinct, tuple(expanded)
