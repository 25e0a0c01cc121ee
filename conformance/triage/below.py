"""Whether a failure is the target's own, or one that it inherits from the layer below."""

from dataclasses import replace

from conformance.causes.finding import Finding
from conformance.causes.symptoms import identical
from conformance.compare.divergence import Divergence, Failure
from conformance.modes.whole_program import WholeProgram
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

    def is_eagers_own(self, failure: Failure, reduced: Finding) -> bool:
        """Whether eager is wrong on an op with no rule, and the target has only done as it does.

        Reduction may slide from one bug to another, so the program as found must fail in the same
        place too. Only one of the two need give the same values, since a stray read varies.
        """
        pool = self._pool
        if pool.profile.of_calls or pool.name == "eager" or reduced.program.is_modelled:
            return False
        eager, pairs = Spec("eager", whole=isinstance(pool.profile.mode, WholeProgram)), []
        for each in (failure, reduced):
            theirs = pool.examine(each.program, spec=eager)[1]
            if not theirs or _place(theirs.divergence) != _place(each.divergence):
                return False
            pairs.append((theirs.divergence, each.divergence))
        return any(identical(*pair) for pair in pairs)

    def marked(self, finding: Finding) -> Finding:
        if not self._pool.profile.built_on:
            return finding
        if (key := repr((finding.program, finding.divergence[:5]))) not in self._reduced:
            self._reduced[key] = self.sharer(Failure(finding.program, finding.divergence))
        return replace(finding, also_on=self._reduced[key])


def _place(divergence: Divergence) -> tuple[object, ...]:
    return divergence.kind, divergence.aspect, divergence.names, divergence.call, divergence.at
