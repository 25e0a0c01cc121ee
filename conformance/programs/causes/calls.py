"""The cause of a wrong call, and its finer identity."""

from collections.abc import Hashable, Iterator

from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.programs.causes.identity import Identity
from stridecheck.conformance.programs.causes.symptoms import symptom_of
from stridecheck.reports.record import Cause
from stridecheck.strategies.calls.arrangement import Arrangement
from stridecheck.strategies.calls.trial import Trial

# `.contiguous()` mends none of these.
_SUBTLE = ("offset", "size_one", "conjugate", "negative")


def cause_of(trial: Trial, divergence: Divergence) -> Cause:
    """The function and its arguments to blame, whatever the call. One of PyTorch's internal
    assertions is one bug, whatever leads to it."""
    if divergence.kind == "raises" and "INTERNAL ASSERT FAILED" in divergence.actual:
        return Cause(divergence.kind, trial.op, _symptom(divergence), ())
    needs = {f"at {trial.op}", f"function {trial.call.function}"}
    needs.update(need for name, laid in trial.layouts for need in _needs(name, laid))
    return Cause(divergence.kind, trial.op, _symptom(divergence), tuple(sorted(needs)))


def identity_of(trial: Trial, divergence: Divergence) -> Identity:
    return Identity(form_of(trial), divergence.kind, _symptom(divergence))


def form_of(trial: Trial) -> Hashable:
    return trial.call, frozenset((name, laid.names) for name, laid in trial.layouts)


def _needs(name: str, laid: Arrangement) -> Iterator[str]:
    """Far strides are tried only where near ones pass, so theirs is another bug."""
    yield f"{name} far" if "far" in laid else f"{name} laid out"
    yield from (f"{name} {trait}" for trait in _SUBTLE if trait in laid)


def _symptom(divergence: Divergence) -> str:
    fake_raises = (divergence.kind, divergence.aspect) == ("raises", "fake")
    return "its fake " * fake_raises + symptom_of(divergence)
