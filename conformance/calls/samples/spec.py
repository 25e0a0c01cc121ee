"""PyTorch's op samples, on a target."""

from dataclasses import dataclass
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any

from stridecheck.conformance.calls.spec import CallSpec
from stridecheck.conformance.calls.writeup.finding import Origin
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.interface import PLAIN, Layer, Likeness, Profile
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.harness.settings.schema import Settings
from stridecheck.conformance.harness.workers.process import Died
from stridecheck.conformance.targets.loading import EAGER_TARGET, bundled_modules, load
from stridecheck.reports.gaps import Gap, Reason
from stridecheck.reports.record import OpTally
from stridecheck.strategies.calls.trial import CallKey, Trial

if TYPE_CHECKING:  # it needs torch, which the runner's process never imports
    from stridecheck.conformance.calls.samples.subject import SampleSubject

TORCH = "torch"  # in place of a file
DEFAULT_SAMPLES = 3


@dataclass(frozen=True)
class SampleSpec(CallSpec):
    target: str = EAGER_TARGET
    samples: int = DEFAULT_SAMPLES  # for each op

    @classmethod
    def on(cls, target: str, settings: Settings = PLAIN, **more: Any) -> "SampleSpec":
        name = TORCH if target == EAGER_TARGET else f"{TORCH} on {target}"
        return cls(name, settings, target=target, **more)

    def subject(self, heartbeat: Heartbeat) -> "SampleSubject":
        from stridecheck.conformance.calls.samples.subject import SampleSubject

        loaded = load(self.target, self.settings.imports)
        words = (TORCH,) if loaded.is_eager else (TORCH, "--target", self.target)
        return SampleSubject(loaded, Origin(self.name, words, is_theirs=False), heartbeat)

    def modules(self) -> list[str]:
        return [f"{__package__}.subject", *bundled_modules(self.target)]

    def layers(self, profile: Profile[Trial]) -> list[Layer[Trial]]:
        """None has the user's imports, which may have patched torch."""
        below = [Layer(name, self.on(name)) for name in profile.built_on]
        eager, fails = self.on(EAGER_TARGET), attrgetter("fails")
        on_eager = Layer(eager.target, eager, "eager too", Likeness.SAME_KIND, fails)
        return below + [on_eager] * (self.name != eager.name)

    def calls(self, search: Search[Trial]) -> list[CallKey]:
        with search.pool.worker() as worker:
            ops = self.chosen(worker.call(None, methodcaller("ops")))
        listed: dict[str, tuple[list[CallKey], Gap | None]] = {}

        def list_calls(op: str) -> None:
            asked = methodcaller("calls", op, self.settings.dtypes, self.samples)
            with search.pool.worker() as worker:
                try:
                    listed[op] = worker.call(search.profile.timeout, asked)
                except Died as died:
                    listed[op] = [], Reason.SAMPLES_FAIL(f"the process {died}")

        search.in_parallel(list_calls, iter(ops))
        search.run.gaps = tuple(gap.of(op) for op, (_, gap) in listed.items() if gap)
        search.run.ops = {gap.op: OpTally() for gap in search.run.gaps}
        return [call for op in ops for call in listed[op][0]]
