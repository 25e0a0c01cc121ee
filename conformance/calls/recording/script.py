"""Write up a call that a test made. Its script holds the call, and needs the project itself."""

import base64
import importlib
import io
import os
import shlex
import sys
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from stridecheck.conformance import privacy
from stridecheck.conformance.calls.recording.spool import payload_path
from stridecheck.conformance.calls.recording.unpacking import (
    import_tests,
    unset_among,
    with_modes,
    with_patches,
)
from stridecheck.conformance.calls.script import CallScript
from stridecheck.conformance.harness.findings import Finding
from stridecheck.conformance.scripts.checkout import Checkout
from stridecheck.conformance.scripts.source import indented
from stridecheck.reports import record
from stridecheck.reports.finding_files import no_script
from stridecheck.strategies.calls.trial import Trial

if TYPE_CHECKING:
    from stridecheck.conformance.calls.recording.subject import RecordedSubject

_MOST_BYTES = 4 * 2**20  # of a call in a script
_SETTINGS = ("TRITON_", "TORCH_", "PYTORCH_")  # which may matter, though no test has set them
_NOT_THEIRS = ("PYTEST_", "_")  # which pytest and libraries set for themselves


def write_up_recorded(subject: "RecordedSubject", finding: Finding[Trial]) -> record.Finding:
    call = subject.recordings[finding.example.call]
    privacy.withhold(call.private)
    name, bracket, parameters = call.test.partition("[")
    test = name + (bracket + parameters) * (not privacy.found_in(parameters))
    asked = ["--check-layouts", call.package, "--stridecheck-ops", call.op]
    if any("negative" in laid for _, laid in finding.example.layouts):
        asked += ["--stridecheck-extra-layouts", "negative"]
    replay = shlex.join(["pytest", test, *asked])
    pickled = payload_path(subject.folder, call.key).read_bytes()
    payload, instead = zlib.compress(pickled), ""
    if private := privacy.found_in(pickled.decode(errors="replace")):
        instead = _no_script(f"holds a value of {', '.join(sorted({*private.values()}))}", replay)
    elif len(payload) > _MOST_BYTES:
        instead = _no_script("is too large", replay)
    written = _RecordedScript(subject, finding, payload).finding(instead)
    case = written.program | {"replay": replay}
    return replace(written, program=case, replay=replay, test=test)


def _no_script(why: str, replay: str) -> str:
    return no_script(f"The call {why}, so it is not in this script. Run: {replay}")


class _RecordedScript(CallScript):
    subject: "RecordedSubject"

    def __init__(self, subject: "RecordedSubject", finding: Finding[Trial], payload: bytes) -> None:
        super().__init__(subject, finding)
        self._payload, self._recording = payload, subject.recordings[self.trial.call]

    def checkout(self) -> Checkout:
        call = self._recording
        own = getattr(sys.modules.get(call.package), "__file__", None)
        return Checkout([own, *(file for _, file in reversed(call.files))], call.path)

    def setting_up(self) -> Iterator[str]:
        call, place = self._recording, self.checkout().expression
        yield from self.interpreting()
        files = ", ".join(f"({name!a}, {place(file)})" for name, file in call.files)
        yield f"{self.refer(import_tests)}([{files}])"
        yield "# The test had these variables, or patched in these strings. Their values stay out"
        yield "# of a report, so set any that the call needs."
        yield f"unset = {self.refer(unset_among)}({self._environment()!a})"
        yield f"{self.refer(importlib)}.import_module({call.package!a})"
        yield "# The call, as its test made it: a pickle, which may need cloudpickle."
        yield f'recorded = """\n{base64.encodebytes(self._payload).decode()}"""'

    def example(self) -> Iterator[str]:
        data = f"{self.refer(zlib)}.decompress({self.refer(base64)}.b64decode(recorded))"
        loading = f"torch.load({self.refer(io)}.BytesIO({data}), weights_only=False)"
        yield f"fn, args, kwargs, modes, patches = {loading}"
        yield f"patches = {self.refer(with_patches)}(patches, {self.refer(os)}.environ)"

    def forward(self, arguments: str) -> Iterator[str]:
        yield f"with {self.refer(with_modes)}(modes):"
        yield from indented(super().forward(arguments))

    def judged(self, lines: list[str]) -> list[str]:
        return [*lines, "sys.exit(2 * bool(unset))"]

    def _environment(self) -> list[str]:
        call = self._recording
        prefixes = (*_SETTINGS, call.package.partition(".")[0].upper())
        names = {*call.environment, *(name for name in os.environ if name.startswith(prefixes))}
        names -= {*self.subject.caches}
        return sorted(
            {name for name in names if not name.startswith(_NOT_THEIRS)} | {*call.strings}
        )
