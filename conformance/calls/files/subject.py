"""A user's file of calls, imported."""

import importlib.util
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import ModuleType

from stridecheck.conformance.calls.files.catalog import Catalog
from stridecheck.conformance.calls.judging.refusals import gist
from stridecheck.conformance.calls.judging.twins import FailsAsGiven
from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.family import made_at
from stridecheck.conformance.calls.running.naming import name_of
from stridecheck.conformance.calls.running.values import seed_everything
from stridecheck.conformance.calls.script import CallScript
from stridecheck.conformance.calls.sizing import Survey
from stridecheck.conformance.calls.subject import CallSubject
from stridecheck.conformance.calls.writeup.finding import Origin
from stridecheck.conformance.harness.findings import Finding
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.privacy import hide
from stridecheck.conformance.scripts.checkout import Checkout
from stridecheck.conformance.targets.faults import users_traceback
from stridecheck.conformance.targets.loading import load_module, versions_of
from stridecheck.reports import record
from stridecheck.reports.gaps import Reason
from stridecheck.reports.record import TargetRun
from stridecheck.strategies.calls.trial import HUGE, REFERENCE, CallKey, Trial

_DESCRIPTION = "The calls that it yields, each against the same call on packed copies"


class FileSubject(CallSubject):
    def __init__(self, name: str, imports: Sequence[str], heartbeat: Heartbeat) -> None:
        seed_everything()
        super().__init__(load_module(name, imports), Origin(name), heartbeat)
        self.imports, self._catalog = imports, Catalog(name, self.loaded.home)
        self.calls = list(self._catalog.positions)

    def empty_run(self) -> TargetRun:
        """With the versions of the packages that the file takes its names from."""
        homes = [
            value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
            for value in vars(self.loaded.home).values()
        ]
        packages = {str(home).partition(".")[0] for home in homes} - sys.stdlib_module_names
        environment = versions_of(["torch", *sorted(packages)])
        return replace(super().empty_run(), description=_DESCRIPTION, environment=environment)

    def fetch(self, key: CallKey) -> Call | None:
        return self._catalog.fetch(key)

    def failed(self, key: CallKey, failure: FailsAsGiven) -> Survey:
        complaint = f"{self.loaded.name}: {failure}:\n{hide(users_traceback(failure.error))}"
        return Survey(None, (), Reason.BAD_INPUT(f"{failure}: {gist(failure.error)}"), complaint)

    def write_up(self, finding: Finding[Trial]) -> record.Finding:
        if finding.example.call.sizes and (call := self.fetch(finding.example.call)):
            shapes = {name: tuple(x.shape) for name, x in call.tensors.items()}
            finding = replace(finding, example=finding.example.fitted(shapes))  # after a death
        return _FileScript(self, finding).finding()


class _FileScript(CallScript):
    """It needs torch, and the file for the call itself."""

    subject: FileSubject

    def checkout(self) -> Checkout:
        return Checkout([self.subject.loaded.home.__file__])

    def setting_up(self) -> Iterator[str]:
        yield from self.interpreting()
        for place in self.subject.imports:
            yield from self._importing(place)

    def example(self) -> Iterator[str]:
        key, seed = self.trial.call, f"{self.refer(seed_everything)}()"
        yield from (seed, *self._importing(self.subject.loaded.name), seed)
        namesakes = [call for call in self.subject.calls if call.op == key.op]
        yield f"calls = (c for c in home.calls() if {self.refer(name_of)}(c[0]) == {key.op!a})"
        call = f"next({self.refer(islice)}(calls, {namesakes.index(key.at(()))}, None))"
        if self.trial.asks == REFERENCE:
            yield f"fn, args, kwargs, options = {call}"
        else:
            yield f"fn, args, kwargs = (*{call}, None)[:3]"
        if self.call.remake and "cuda" in self.kinds:
            yield "torch.cuda.init()  # so that it can be seeded"
        if self.call.remake and self.trial.asks != HUGE:
            yield f"args = {self.refer(made_at)}(args, {key.sizes!a})"

    def _importing(self, place: str) -> Iterator[str]:
        if place.endswith(".py"):
            util, path = self.refer(importlib.util), self.checkout().expression(place)
            yield f"spec = {util}.spec_from_file_location({Path(place).stem!a}, {path})"
            yield f"home = sys.modules[spec.name] = {util}.module_from_spec(spec)"
            yield "spec.loader.exec_module(home)"
        else:
            yield from [f"sys.modules.pop({place!a}, None)"] * self.starts_afresh
            yield f"home = {self.refer(importlib)}.import_module({place!a})"
