"""The driver for the calls that a project's tests made."""

import errno
import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any
from unittest.mock import patch

import torch

from stridecheck.conformance import privacy
from stridecheck.conformance.calls.files.catalog import seed_everything
from stridecheck.conformance.calls.judging.refusals import gist
from stridecheck.conformance.calls.judging.twins import FailsAsGiven
from stridecheck.conformance.calls.recording.file_guard import FileGuard
from stridecheck.conformance.calls.recording.selection import Recording
from stridecheck.conformance.calls.recording.spool import Recorded, payload_path
from stridecheck.conformance.calls.recording.unpacking import import_tests, with_modes, with_patches
from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.runs import Untriable
from stridecheck.conformance.calls.subject import CallDriver
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.targets.loading import Loaded, load_module
from stridecheck.reference_impl.errors import BadInput
from stridecheck.strategies.calls.choice import CallChoice, Listing
from stridecheck.strategies.calls.plan import Survey
from stridecheck.strategies.calls.trial import CallKey, Trial

_DESCRIPTION = "The calls that its tests make, each against the same call on packed copies"
_TIMEOUT = 30.0  # seconds


class RecordedCall(Call):
    needs_its_backward = False  # the test may not have run it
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
                refused.append(f"it writes to a file: {error}")
            raise
        finally:
            if refused:
                raise Untriable(privacy.hide(refused[0]).partition("\n")[0])

    def run(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        with with_modes(self._modes):
            return super().run(args, kwargs)


class RecordedDriver(CallDriver):
    def __init__(
        self, eager: Loaded, package: str, folder: str, imports: Sequence[str], heartbeat: Heartbeat
    ) -> None:
        target = replace(
            eager.target, description=_DESCRIPTION, timeout=eager.target.timeout or _TIMEOUT
        )
        super().__init__(eager._replace(name=package, target=target), heartbeat)
        self.folder, self._guard = folder, FileGuard()
        # They lead to the one folder that can be written, whatever a test has set them to.
        self.caches = {name: to for name, to in os.environ.items() if to == tempfile.gettempdir()}
        self.recordings = {call.key: call for call in Recorded.load(folder, package).calls}
        self._as_in_its_test = ExitStack()
        for first in list(self.recordings.values())[:1]:  # a conftest.py may set the package up
            with suppress(Exception):  # `fetch` will say what is wrong
                self._prepare(first)
            self.loaded = load_module(package, imports, target)

    def functions(self) -> Collection[str]:
        return dict.fromkeys(key.op for key in self.recordings)

    def listing(self, function: str, choice: CallChoice) -> Listing:
        return Listing([key for key in self.recordings if key.op == function])

    def fetch(self, key: CallKey) -> Call | None:
        if key not in self.recordings:
            return None
        self.heartbeat.rest()  # importing is no part of a call's time
        try:
            self._prepare(recording := self.recordings[key])
            *call, patches = torch.load(payload_path(self.folder, key), weights_only=False)
            self._as_in_its_test.enter_context(with_patches(patches, recording.strings))
        except BaseException as error:  # pytest's own outcomes are no Exceptions
            raise BadInput(f"it could not be rebuilt outside its test: {gist(error)}") from None
        seed_everything()
        return RecordedCall(key.op, self._guard, *call)

    def check(self, trial: Trial, tally: Tally) -> Divergence | None:
        """A baseline's trial may be from a run in which the test drew other sizes."""
        with suppress(FailsAsGiven, BadInput, Untriable):
            if twins := self._twins(trial.call):
                inputs = twins.given.outcome.inputs
                fitted = {
                    name: replace(laid, shape=tuple(inputs[name].shape)) if name in inputs else laid
                    for name, laid in trial.layouts
                }
                if all(laid.is_valid() for laid in fitted.values()):
                    trial = trial.laid_out(fitted)
        try:
            return super().check(trial, tally)
        except BadInput:
            tally.count("not_checked", trial.body)
            return None

    def failed(self, key: CallKey, failure: FailsAsGiven) -> Survey:
        lost = "".join(f"; a {name} could not be copied" for name in self.recordings[key].dropped)
        return Survey(None, (), f"it fails outside its test: {gist(failure.error)}{lost}")

    def environment(self) -> dict[str, str]:
        version = vars(self.loaded.home).get("__version__") if self.recordings else None
        guard = {"file guard": "kernel" if self._guard.is_enforced else "Python only"}
        return super().environment() | guard | ({self.loaded.name: str(version)} if version else {})

    def _prepare(self, call: Recording) -> None:
        self._as_in_its_test.close()
        privacy.withhold(call.private)
        self._as_in_its_test.enter_context(
            patch.dict(os.environ, {**call.environment, **self.caches})
        )
        import_tests(call.path, call.files)
        import_module(call.package)
        os.environ.update(self.caches)
        folder = call.folder if os.path.isdir(call.folder) else tempfile.gettempdir()
        self._as_in_its_test.enter_context(chdir(folder))
