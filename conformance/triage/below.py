"""Whether a failure is the target's own, or one that it inherits from the layer below."""

from dataclasses import replace

from conformance.causes.finding import Finding
from conformance.causes.symptoms import identical
from conformance.compare.divergence import Failure
from conformance.workers.main_loop import Spec
from conformance.workers.pool import Pool
from strategies.calls.choice import samples_on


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

    def marked(self, finding: Finding) -> Finding:
        if not self._pool.profile.built_on:
            return finding
        if (key := repr((finding.program, finding.divergence[:5]))) not in self._reduced:
            self._reduced[key] = self.sharer(Failure(finding.program, finding.divergence))
        return replace(finding, also_on=self._reduced[key])
