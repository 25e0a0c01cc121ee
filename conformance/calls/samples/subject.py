"""PyTorch's op samples, ready to run on a target."""

from collections.abc import Collection
from contextlib import nullcontext

import torch

from stridecheck.conformance.calls.running.naming import digest
from stridecheck.conformance.calls.samples.call import SampleCall
from stridecheck.conformance.calls.samples.catalog import keys_of, missing_forms, spelled_for
from stridecheck.conformance.calls.samples.mishandled import PROBES
from stridecheck.conformance.calls.samples.script import probe_script, write_up_sample
from stridecheck.conformance.calls.sizing import Survey
from stridecheck.conformance.calls.subject import CallSubject
from stridecheck.conformance.calls.writeup.finding import Origin, write_up_call
from stridecheck.conformance.harness.findings import Divergence, Finding
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.targets.faults import blaming
from stridecheck.conformance.targets.loading import Loaded
from stridecheck.conformance.torch_internals.opinfo import entries
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports import record
from stridecheck.reports.gaps import Gap, NotChecked
from stridecheck.reports.record import TargetRun
from stridecheck.strategies.calls.plan import Outline
from stridecheck.strategies.calls.trial import CallKey, Trial


class SampleSubject(CallSubject):
    def __init__(self, loaded: Loaded, origin: Origin, heartbeat: Heartbeat) -> None:
        target = loaded.target
        if target.library is not torch or target.ops or target.adopt or target.observers:
            raise BadInput(
                f"`check torch` needs eager PyTorch, a device or a compiler, and {loaded.name} "
                "has its own ops, tensors or observers"
            )
        super().__init__(loaded, origin, heartbeat)
        with blaming(loaded.name), target.context() if target.context else nullcontext():
            self._device = torch.empty(0).device
        self._probes = PROBES if loaded.is_eager else {}

    def empty_run(self) -> TargetRun:
        run = super().empty_run()
        run.description = f"PyTorch's op samples, against packed copies. {run.description}"
        return run

    def ops(self) -> Collection[str]:
        return dict.fromkeys([*entries(), *(probe.op for probe in self._probes.values())])

    def calls(
        self, op: str, dtypes: Collection[str] | None, samples: int
    ) -> tuple[list[CallKey], Gap | None]:
        """With what the op has no call for."""
        names = [name for name, probe in self._probes.items() if probe.op == op]
        probes = [CallKey(op, digest(name), name) for name in names]
        self.heartbeat.beat(0, 0)
        try:
            keys = keys_of(op, dtypes, samples) if op in entries() else []
            return keys + probes, missing_forms(op, keys) if keys else None
        except NotChecked as why:
            return probes, why.gap
        finally:
            self.heartbeat.rest()

    def fetch(self, key: CallKey) -> SampleCall | None:
        found = spelled_for(key)
        return found and SampleCall(*found, self.loaded.target, self._device)

    def survey(self, key: CallKey, seed: int) -> Survey:
        """A sample that cannot be checked is listed. Unlike a user's call, it bars no pass."""
        if key.arguments in self._probes:
            return Survey(Outline(key))
        survey = super().survey(key, seed)
        return Survey(None, (survey.obstacle.of(key.op, "sample"),)) if survey.obstacle else survey

    def run_one(self, trial: Trial, tally: Tally) -> Divergence | None:
        if not (probe := self._probes.get(trial.call.arguments)):
            return super().run_one(trial, tally)
        self.heartbeat.beat(0, 0)
        tally.compared([(trial.op, False, ())])
        expected, actual = map(str, probe.run())
        if actual == expected:
            return None
        return Divergence(probe.kind, "probe", expected, actual, (str(probe.run.__doc__),))

    def write_up(self, finding: Finding[Trial]) -> record.Finding:
        if probe := self._probes.get(finding.example.call.arguments):
            return write_up_call(self.checker.origin, finding, *probe_script(probe))
        return write_up_sample(self, finding)
