"""The calls that a project's tests made, rebuilt in a worker."""

import errno
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any
from unittest.mock import patch

import torch

from stridecheck.conformance import privacy
from stridecheck.conformance.calls.judging.refusals import gist
from stridecheck.conformance.calls.judging.twins import FailsAsGiven
from stridecheck.conformance.calls.recording.file_guard import FileGuard, triton_cache
from stridecheck.conformance.calls.recording.script import write_up_recorded
from stridecheck.conformance.calls.recording.selection import Recording
from stridecheck.conformance.calls.recording.spool import Recorded, payload_path
from stridecheck.conformance.calls.recording.unpacking import import_tests, with_modes, with_patches
from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.values import seed_everything
from stridecheck.conformance.calls.sizing import Survey
from stridecheck.conformance.calls.subject import CallSubject
from stridecheck.conformance.calls.writeup.finding import Origin
from stridecheck.conformance.harness.findings import Divergence, Finding
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.workers.main_loop import TRITON_CACHE
from stridecheck.conformance.targets.loading import EAGER_TARGET, load, load_module, versions_of
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports import record
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.reports.record import TargetRun
from stridecheck.strategies.calls.trial import CallKey, Trial

_DESCRIPTION = "The calls that its tests make, each against the same call on packed copies"
_TIMEOUT = 30.0  # seconds


class RecordedCall(Call):
    needs_its_backward = False  # the test may not have run it
    is_chosen = False
    most_watched = 1000
    is_a_copy = may_describe_layout = True

    def __init__(
        self, name: str, guard: FileGuard, fn: Any, args: Any, kwargs: Any, modes: dict[str, Any]
    ) -> None:
        super().__init__(fn, args, kwargs)
        self.name, self._guard, self._modes = name, guard, modes

    @contextmanager
    def context(self) -> Iterator[None]:
        """A call that was kept from writing may go on to read a stale file, so it is not judged."""
        refused = self._guard.refused
        refused.clear()
        try:
            yield
        except Exception as error:
            if os.strerror(errno.EACCES) in str(error):  # by the kernel, for native code
                refused.append(Reason.WRITES_A_FILE(privacy.hide(str(error)).partition("\n")[0]))
            raise
        finally:
            if refused:
                raise NotChecked(refused[0])

    def run(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        with with_modes(self._modes):
            return super().run(args, kwargs)


class RecordedSubject(CallSubject):
    def __init__(
        self, package: str, folder: str, imports: Sequence[str], heartbeat: Heartbeat
    ) -> None:
        super().__init__(load(EAGER_TARGET), Origin(package), heartbeat)
        self.timeout = _TIMEOUT
        self.folder, self._guard = folder, FileGuard()
        # They lead to folders that can be written, whatever a test has set them to.
        self.caches = {name: to for name, to in os.environ.items() if to == tempfile.gettempdir()}
        self.caches[TRITON_CACHE] = triton_cache()
        self.recordings = {call.key: call for call in Recorded.load(folder, package).calls}
        self._as_in_its_test = ExitStack()
        for first in list(self.recordings.values())[:1]:  # a conftest.py may set the package up
            with suppress(Exception):  # `fetch` will say what is wrong
                self._prepare(first)
            self.loaded = load_module(package, imports)
        if any(
            each.endswith(" cuda") for call in self.recordings.values() for each in call.features
        ):
            torch.ones(1, device="cuda")  # so that there is one worker for each GPU

    def fetch(self, key: CallKey) -> Call | None:
        if key not in self.recordings:
            return None
        self.heartbeat.rest()  # importing is no part of a call's time
        try:
            self._prepare(recording := self.recordings[key])
            *call, patches = torch.load(payload_path(self.folder, key), weights_only=False)
            self._as_in_its_test.enter_context(with_patches(patches, recording.strings))
        except BaseException as error:  # pytest's own outcomes are no Exceptions
            raise NotChecked(Reason.NOT_REBUILT(gist(error))) from None
        seed_everything()
        return RecordedCall(key.op, self._guard, *call)

    def run_one(self, trial: Trial, tally: Tally) -> Divergence | None:
        try:
            return super().run_one(trial, tally)
        except BadInput:
            tally.count("not_checked", [trial])
            return None

    def failed(self, key: CallKey, failure: FailsAsGiven) -> Survey:
        lost = "".join(f"; a {name} could not be copied" for name in self.recordings[key].dropped)
        return Survey(obstacle=Reason.FAILS_ALONE(gist(failure.error) + lost))

    def empty_run(self) -> TargetRun:
        guard = {"file guard": "kernel" if self._guard.is_enforced else "Python only"}
        environment = versions_of(["torch", self.checker.origin.name]) | guard
        return replace(super().empty_run(), description=_DESCRIPTION, environment=environment)

    def write_up(self, finding: Finding[Trial]) -> record.Finding:
        return write_up_recorded(self, finding)

    def _prepare(self, call: Recording) -> None:
        self._as_in_its_test.close()
        privacy.withhold(call.private)
        self._as_in_its_test.enter_context(
            patch.dict(os.environ, {**call.environment, **self.caches})
        )
        sys.path[:0] = [folder for folder in call.path if folder not in sys.path]
        import_tests(call.files)
        import_module(call.package)
        os.environ.update(self.caches)
        folder = call.folder if os.path.isdir(call.folder) else tempfile.gettempdir()
        self._as_in_its_test.enter_context(chdir(folder))
