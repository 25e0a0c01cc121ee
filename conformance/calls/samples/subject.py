"""The driver for PyTorch's own op samples, on a target."""

from collections.abc import Collection
from dataclasses import replace

import torch

from stridecheck.conformance.calls.judging.refusals import gist
from stridecheck.conformance.calls.judging.twins import FailsAsGiven
from stridecheck.conformance.calls.running.naming import digest
from stridecheck.conformance.calls.samples.call import SampleCall
from stridecheck.conformance.calls.samples.catalog import (
    LeftOut,
    keys_of,
    missing_forms,
    spelled_for,
)
from stridecheck.conformance.calls.samples.mishandled import PROBES, Probe
from stridecheck.conformance.calls.samples.opinfo import entries
from stridecheck.conformance.calls.subject import CallDriver
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.targets.loading import Loaded
from stridecheck.reference_impl.errors import BadInput
from stridecheck.strategies.calls.choice import CallChoice, Listing, samples_on
from stridecheck.strategies.calls.plan import Outline, Survey
from stridecheck.strategies.calls.trial import CallKey, Trial


class SampleDriver(CallDriver):
    def __init__(self, loaded: Loaded, heartbeat: Heartbeat) -> None:
        target = loaded.target
        if target.library is not torch or target.ops or target.adopt or target.observers:
            raise BadInput(
                f"`check torch` needs eager PyTorch, a device or a compiler, and {loaded.name} "
                "has its own ops, tensors or observers"
            )
        description = f"PyTorch's op samples, against packed copies. {target.description}"
        target = replace(target, description=description, batch=1, stand_in=None)
        super().__init__(loaded._replace(name=samples_on(loaded.name), target=target), heartbeat)
        with self.context():
            self.device = torch.empty(0).device
        self._probes = PROBES if loaded.name == "eager" else {}

    def functions(self) -> Collection[str]:
        return dict.fromkeys([*entries(), *(probe.op for probe in self._probes.values())])

    def listing(self, function: str, choice: CallChoice) -> Listing:
        names = [name for name, probe in self._probes.items() if probe.op == function]
        probes = [CallKey(function, digest(name), name) for name in names]
        self.heartbeat.beat(0, 0)
        try:
            keys = keys_of(function, choice) if function in entries() else []
            return Listing(keys + probes, missing_forms(function, keys) if keys else "")
        except LeftOut as why:
            return Listing(probes, str(why))
        finally:
            self.heartbeat.rest()

    def fetch(self, key: CallKey) -> SampleCall | None:
        found = spelled_for(key)
        return found and SampleCall(*found, self.target, self.device)

    def probe(self, key: CallKey) -> Probe | None:
        return self._probes.get(key.arguments)

    def failed(self, key: CallKey, failure: FailsAsGiven) -> Survey:
        return Survey(None, (), f"it raises on packed tensors: {gist(failure.error)}")

    def survey(self, key: CallKey, seed: int, examples: int | None) -> Survey:
        """A sample that cannot be checked is listed. Unlike a user's call, it bars no pass."""
        if self.probe(key):
            return Survey(Outline(key, {}, True, False, 0, seed), (), "")
        survey = super().survey(key, seed, examples or 0)
        if survey.obstacle:
            return Survey(None, (f"{key.op}: a sample, as {survey.obstacle}",), "")
        return survey

    def check(self, trial: Trial, tally: Tally) -> Divergence | None:
        if not (probe := self.probe(trial.call)):
            return super().check(trial, tally)
        self.heartbeat.beat(0, 0)
        tally.compared_call(trial.op, ())
        expected, actual = map(str, probe.run())
        if actual == expected:
            return None
        return Divergence(probe.kind, "probe", expected, actual, (str(probe.run.__doc__),))
