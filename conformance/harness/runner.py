"""One target under one run's options: all that its searches share."""

from stridecheck.conformance.harness.settings.options import Options
from stridecheck.conformance.harness.triage.below import Below
from stridecheck.conformance.harness.triage.confirm import Confirmer
from stridecheck.conformance.harness.triage.known import Known
from stridecheck.conformance.harness.workers.pool import Pool


class Checker:
    def __init__(self, name: str, options: Options) -> None:
        self.options = options
        self.pool = Pool(options.spec(name))
        self.profile = self.pool.profile
        self.vocabulary = options.vocabulary.within(self.profile.vocabulary)
        entries = options.baseline.entries_for(name)
        self.known = Known(self.pool, [e for e in entries if e.is_of_a_call == bool(options.calls)])
        self.below = Below(self.pool, options.allows_inherited)
        self.confirmer = Confirmer(self.pool, self.below)

    def close(self) -> None:
        self.pool.close()
