"""The checker of calls. An example is a Trial: one call, with some of its tensors laid out."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from stridecheck.conformance.calls.writeup.finding import Origin, write_up_call
from stridecheck.conformance.harness.findings import (
    Described,
    Divergence,
    Failure,
    Finding,
    Identity,
)
from stridecheck.conformance.harness.interface import Checker
from stridecheck.conformance.harness.reduction import Reduced, Reduction
from stridecheck.conformance.harness.symptoms import alike, symptom_of
from stridecheck.reports import record
from stridecheck.reports.record import Cause
from stridecheck.strategies.calls.arrangement import Arrangement
from stridecheck.strategies.calls.trial import BOUNDS, HUGE, INCOMING, REFERENCE, Trial

# `.contiguous()` mends none of these.
_SUBTLE = ("offset", "size_one", "conjugate", "negative", "shared")


@dataclass(frozen=True)
class CallChecker(Checker[Trial, Trial]):
    origin: Origin

    block = 50

    def prepare(self, example: Trial) -> Trial:
        """Nothing is expected beforehand: the twin runs where the function is."""
        return example

    def example(self, case: Trial) -> Trial:
        return case

    def steps(self, example: Trial) -> Sequence[Trial]:
        return [example]

    def describe(self, case: Trial) -> Described:
        oracle = {BOUNDS: "bounds", REFERENCE: "their reference"}.get(case.asks, "twin")
        return Described(case.weight, "\n".join(case.lines()), oracle)

    def cause(self, case: Trial, divergence: Divergence, coarse: bool) -> Cause:
        """The function and its arguments to blame, whatever the call. One of PyTorch's internal
        assertions is one bug, whatever leads to it."""
        needs = {f"at {case.op}", f"function {case.call.function}"}
        needs.update(need for name, laid in case.blamed for need in _needs(name, laid))
        needs.update(
            ["its reference"] * (case.asks == REFERENCE),
            ["a huge size"] * (case.asks == HUGE),
            ["a later configuration"] * bool(case.config),
        )
        if divergence.kind == "raises" and "INTERNAL ASSERT FAILED" in divergence.actual:
            needs.clear()
        return Cause(divergence.kind, case.op, _symptom(case, divergence), tuple(sorted(needs)))

    def form(self, case: Trial) -> Hashable:
        """Whatever sizes were drawn, though not whatever dtypes and flags."""
        call = case.call.at(tuple(pair for pair in case.call.sizes if not pair[1].isdecimal()))
        layouts = frozenset((name, laid.names) for name, laid in case.blamed)
        return call, layouts, case.asks * (case.asks != BOUNDS), bool(case.config)

    def identity(self, case: Trial, divergence: Divergence) -> Identity:
        return Identity(self.form(case), divergence.kind, _symptom(case, divergence))

    def identical(self, one: Divergence, other: Divergence) -> bool:
        """Results are rounded, so their values are not asked."""
        return one.names == other.names and alike(one, other)

    def simplify(
        self, failure: Failure[Trial], reduction: Reduction[Trial, Trial]
    ) -> Reduced[Trial]:
        """At other sizes, only a run tells the shapes of gradients, and a death tells nothing."""

        def simpler(trial: Trial) -> Iterator[Trial]:
            if failure.divergence.evidence or not any(INCOMING in n for n, _ in trial.layouts):
                yield from trial.smaller()
            yield from trial.plainer()

        (trial, divergence), cause = reduction.greedily(failure, simpler)
        tensors = divergence.evidence.tensors if divergence.evidence and trial.call.sizes else {}
        fitted = trial.fitted({name: shape for name, (shape, _) in tensors.items()})
        failure = Failure(fitted, divergence)
        return (failure, cause) if fitted == trial else self.simplify(failure, reduction)

    def write_up(self, finding: Finding[Trial], script: str) -> record.Finding:
        return write_up_call(self.origin, finding, script)


def _needs(name: str, laid: Arrangement) -> Iterator[str]:
    """Far strides are tried only where near ones pass, so theirs is another bug."""
    yield f"{name} far" if "far" in laid else f"{name} laid out"
    yield from (f"{name} {trait}" for trait in _SUBTLE if trait in laid)


def _symptom(case: Trial, divergence: Divergence) -> str:
    """A layout that is misread gives a wrong result, unless the values happen to hide that."""
    if divergence.aspect == "reads" and case.blamed:
        return "gradient" if all(INCOMING in name for name, _ in case.blamed) else "result"
    fake_raises = (divergence.kind, divergence.aspect) == ("raises", "fake")
    return "its fake " * fake_raises + symptom_of(divergence)
