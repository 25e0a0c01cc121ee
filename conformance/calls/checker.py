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
from stridecheck.strategies.calls.trial import Trial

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
        return Described(case.weight, "\n".join(case.lines()), "twin")

    def cause(self, case: Trial, divergence: Divergence, coarse: bool) -> Cause:
        """The function and its arguments to blame, whatever the call. One of PyTorch's internal
        assertions is one bug, whatever leads to it."""
        needs = {f"at {case.op}", f"function {case.call.function}"}
        needs.update(need for name, laid in case.layouts for need in _needs(name, laid))
        if divergence.kind == "raises" and "INTERNAL ASSERT FAILED" in divergence.actual:
            needs.clear()
        return Cause(divergence.kind, case.op, _symptom(divergence), tuple(sorted(needs)))

    def form(self, case: Trial) -> Hashable:
        return case.call, frozenset((name, laid.names) for name, laid in case.layouts)

    def identity(self, case: Trial, divergence: Divergence) -> Identity:
        return Identity(self.form(case), divergence.kind, _symptom(divergence))

    def identical(self, one: Divergence, other: Divergence) -> bool:
        """Results are rounded, so their values are not asked."""
        return one.names == other.names and alike(one, other)

    def simplify(
        self, failure: Failure[Trial], reduction: Reduction[Trial, Trial]
    ) -> Reduced[Trial]:
        return reduction.greedily(failure, Trial.plainer)

    def write_up(self, finding: Finding[Trial], script: str) -> record.Finding:
        return write_up_call(self.origin, finding, script)


def _needs(name: str, laid: Arrangement) -> Iterator[str]:
    """Far strides are tried only where near ones pass, so theirs is another bug."""
    yield f"{name} far" if "far" in laid else f"{name} laid out"
    yield from (f"{name} {trait}" for trait in _SUBTLE if trait in laid)


def _symptom(divergence: Divergence) -> str:
    fake_raises = (divergence.kind, divergence.aspect) == ("raises", "fake")
    return "its fake " * fake_raises + symptom_of(divergence)
