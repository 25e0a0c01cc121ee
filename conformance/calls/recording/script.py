"""Write up a call that a test made. Its script holds the call, and needs the project itself."""

import base64
import importlib
import io
import os
import shlex
import zlib
from collections.abc import Iterator
from dataclasses import replace

from stridecheck.conformance import privacy
from stridecheck.conformance.calls.files.catalog import seed_everything
from stridecheck.conformance.calls.recording.spool import payload_path
from stridecheck.conformance.calls.recording.subject import RecordedDriver
from stridecheck.conformance.calls.recording.unpacking import (
    import_tests,
    unset_among,
    with_modes,
    with_patches,
)
from stridecheck.conformance.calls.writeup.finding import write_up_call
from stridecheck.conformance.calls.writeup.script import CallScript
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.writeup.script import indented
from stridecheck.reports import record

_MOST_BYTES = 4 * 2**20  # of a call in a script
_SETTINGS = ("TRITON_", "TORCH_", "PYTORCH_")  # which may matter, though no test has set them
_NOT_THEIRS = ("PYTEST_", "_")  # which pytest and libraries set for themselves


def write_up_recorded(driver: RecordedDriver, finding: Finding) -> record.Finding:
    call = driver.recordings[finding.program.call]
    privacy.withhold(call.private)
    name, bracket, parameters = call.test.partition("[")
    test = name + (bracket + parameters) * (not privacy.found_in(parameters))
    asked = ["--check-layouts", call.package, "--stridecheck-ops", call.op]
    replay = shlex.join(["pytest", test, *asked])
    pickled = payload_path(driver.folder, call.key).read_bytes()
    payload = zlib.compress(pickled)
    if private := privacy.found_in(pickled.decode(errors="replace")):
        script = _no_script(f"holds a value of {', '.join(sorted({*private.values()}))}", replay)
    elif len(payload) > _MOST_BYTES:
        script = _no_script("is too large", replay)
    else:
        script = _RecordedScript(driver, finding, payload).text()
    written = write_up_call(call.package, finding, script)
    case = written.program | {"replay": replay}
    return replace(written, program=case, replay=replay, test=test)


def _no_script(why: str, replay: str) -> str:
    said = f"The call {why}, so it is not in this script. Run: {replay}"
    return f"import sys\n\nprint({said!a}, file=sys.stderr)\nsys.exit(2)\n"


class _RecordedScript(CallScript[RecordedDriver]):
    status_if_same = "2 * bool(unset)"

    def __init__(self, driver: RecordedDriver, finding: Finding, payload: bytes) -> None:
        super().__init__(driver, finding)
        self._payload = payload

    def _loading(self) -> Iterator[str]:
        call = self._driver.recordings[self._trial.call]
        yield from self._interpreting()
        yield f"{self._refer(import_tests)}({[*call.path]!a}, {[*call.files]!a})"
        yield "# The test had these variables, or patched in these strings. Their values stay out"
        yield "# of a report, so set any that the call needs."
        yield f"unset = {self._refer(unset_among)}({self._variables()!a})"
        yield f"{self._refer(importlib)}.import_module({call.package!a})"
        yield "# The call, as its test made it: a pickle, which may need cloudpickle."
        yield 'recorded = """'
        encoded = base64.b64encode(self._payload).decode()
        yield from (encoded[at : at + 100] for at in range(0, len(encoded), 100))
        yield '"""'
        data = f"{self._refer(zlib)}.decompress({self._refer(base64)}.b64decode(recorded))"
        yield f"recorded = {self._refer(io)}.BytesIO({data})"
        yield "fn, args, kwargs, modes, patches = torch.load(recorded, weights_only=False)"
        yield f"patches = {self._refer(with_patches)}(patches, {self._refer(os)}.environ)"
        yield f"{self._refer(seed_everything)}()"

    def _variables(self) -> list[str]:
        call = self._driver.recordings[self._trial.call]
        prefixes = (*_SETTINGS, call.package.partition(".")[0].upper())
        names = {*call.environment, *(name for name in os.environ if name.startswith(prefixes))}
        names = {
            name for name in names - {*self._driver.caches} if not name.startswith(_NOT_THEIRS)
        }
        return sorted(names | {*call.strings})

    def _forward(self) -> Iterator[str]:
        yield f"with {self._refer(with_modes)}(modes):"
        yield from indented(super()._forward())
