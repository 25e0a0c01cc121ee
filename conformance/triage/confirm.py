"""Run a finding again: alone, to see that it repeats, and on eager, to see whose fault it is."""

from dataclasses import replace

from conformance.causes.finding import Finding
from conformance.workers.main_loop import Spec
from conformance.workers.pool import Pool

EAGER = Spec("eager")  # without the user's imports, which may have patched torch


class Confirmer:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._outcomes: dict[str, Finding] = {}  # many of the suite's tests meet one finding

    def confirm(self, finding: Finding) -> Finding:
        """In a process that has run nothing else."""
        key = repr(finding.program)
        if key not in self._outcomes:
            _, again = self._pool.examine(finding.program, fresh=True)
            if again and again.cause.kind == finding.cause.kind:
                self._outcomes[key] = blame(self._pool, again)
            else:
                self._outcomes[key] = replace(finding, status="flaky")
        return replace(self._outcomes[key], cause=finding.cause, count=finding.count)


def blame(pool: Pool, finding: Finding) -> Finding:
    """If eager disagrees with what was expected too, the reference is at fault."""
    if pool.name != "eager" and pool.examine(finding.program, EAGER)[1]:
        return replace(finding, status="reference")
    return finding
