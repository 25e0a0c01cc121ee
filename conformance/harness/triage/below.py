"""Whether a failure is the target's own, or one that it inherits from the layer below."""

from dataclasses import replace

from stridecheck.conformance.harness.findings import Divergence, Failure
from stridecheck.conformance.harness.workers.main_loop import Spec
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.causes.symptoms import identical
from stridecheck.conformance.programs.modes.whole_program import WholeProgram
from stridecheck.strategies.calls.choice import samples_on

_ATTEMPTS = 3


class Below:
    def __init__(self, pool: Pool, allowed: bool = False) -> None:
        self.allowed = allowed and bool(pool.profile.built_on)  # what is inherited fails no run
        self._pool = pool
        self._reduced: dict[str, str] = {}  # a finding is met many times

    def sharer(self, failure: Failure) -> str:
        """The first layer that fails in just the same way. The target may add a bug of its own to
        one that it inherits, and then the two differ."""
        profile = self._pool.profile
        for layer in profile.built_on:
            # Without the user's imports, which may have patched torch.
            spec = Spec(samples_on(layer), calls=True) if profile.of_calls else Spec(layer)
            theirs = self._pool.examine(failure.program, spec=spec)[1]
            if theirs and identical(theirs.divergence, failure.divergence):
                return layer
        return ""

    def is_eagers_own(self, failure: Failure, reduced: Finding) -> bool:
        """Whether eager is wrong on an op with no rule, and the target has only done as it does.

        Reduction may slide from one bug to another, so the program as found must fail in the same
        place too. Only one of the two need give the same values, since a stray read varies.
        """
        pool = self._pool
        if pool.profile.of_calls or pool.name == "eager" or reduced.program.is_modelled:
            return False
        if not (small := self._on_eager(reduced)) or not (whole := self._on_eager(failure)):
            return False
        return identical(small, reduced.divergence) or identical(whole, failure.divergence)

    def _on_eager(self, failure: Failure | Finding) -> Divergence | None:
        """How it fails in the same place. A stray read may be right by chance, hence retries."""
        eager = Spec("eager", whole=isinstance(self._pool.profile.mode, WholeProgram))
        nearest = None
        for attempt in range(_ATTEMPTS):
            theirs = self._pool.examine(failure.program, spec=eager, fresh=attempt > 0)[1]
            if theirs and _place(theirs.divergence) == _place(failure.divergence):
                nearest = theirs.divergence
                if identical(nearest, failure.divergence):
                    break
        return nearest

    def marked(self, finding: Finding) -> Finding:
        if not self._pool.profile.built_on:
            return finding
        if (key := repr((finding.program, finding.divergence[:5]))) not in self._reduced:
            self._reduced[key] = self.sharer(Failure(finding.program, finding.divergence))
        return replace(finding, also_on=self._reduced[key])


def _place(divergence: Divergence) -> tuple[object, ...]:
    return divergence.kind, divergence.aspect, divergence.names, divergence.call, divergence.at
