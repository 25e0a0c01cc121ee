"""Write up a call that a test made. Its script holds the call, and needs the project itself."""

import base64
import importlib
import io
import os
import re
import shlex
import zlib
from collections.abc import Iterator
from dataclasses import replace

from conformance.causes.finding import Finding
from conformance.recording.driver import RecordedDriver
from conformance.recording.spool import payload_path
from conformance.recording.unpacking import import_tests, with_modes, with_patches
from conformance.twin.catalog import seed_everything
from conformance.writeup.call import write_up_call
from conformance.writeup.call_script import CallScript
from conformance.writeup.program_script import indented
from reports import record

_MOST_BYTES = 4 * 2**20  # of a call in a script
_SETTINGS = ("TRITON_", "TORCH_", "PYTORCH_")  # a report is shared, so it gets no other variables
_PRIVATE = re.compile("CACHE|KEY|TOKEN|SECRET|PASS|AUTH|CRED|URL|DSN")


def write_up_recorded(driver: RecordedDriver, finding: Finding) -> record.Finding:
    call = driver.recordings[finding.program.call]
    asked = ["--check-layouts", call.package, "--stridecheck-ops", call.op]
    replay = shlex.join(["pytest", call.test, *asked])
    payload = zlib.compress(payload_path(driver.folder, call.key).read_bytes())
    if len(payload) > _MOST_BYTES:
        script = f"raise SystemExit({'the call is too large for a script, so run: ' + replay!a})\n"
    else:
        script = _RecordedScript(driver, finding, payload).text()
    written = write_up_call(call.package, finding, script)
    case = written.program | {"replay": replay}
    return replace(written, program=case, replay=replay, test=call.test)


class _RecordedScript(CallScript[RecordedDriver]):
    def __init__(self, driver: RecordedDriver, finding: Finding, payload: bytes) -> None:
        super().__init__(driver, finding)
        self._payload = payload

    def _loading(self) -> Iterator[str]:
        call = self._driver.recordings[self._trial.call]
        settings = (*_SETTINGS, call.package.partition(".")[0].upper())
        for name, value in sorted(os.environ.items()):
            if name.startswith(settings) and not _PRIVATE.search(name):
                yield f"{self._refer(os)}.environ.setdefault({name!a}, {value!a})"
        yield f"{self._refer(import_tests)}({[*call.path]!a}, {[*call.files]!a})"
        yield f"{self._refer(importlib)}.import_module({call.package!a})"
        yield "# The call, as its test made it: a pickle, which may need cloudpickle."
        yield 'recorded = """'
        encoded = base64.b64encode(self._payload).decode()
        yield from (encoded[at : at + 100] for at in range(0, len(encoded), 100))
        yield '"""'
        data = f"{self._refer(zlib)}.decompress({self._refer(base64)}.b64decode(recorded))"
        yield f"recorded = {self._refer(io)}.BytesIO({data})"
        yield "fn, args, kwargs, modes, patches = torch.load(recorded, weights_only=False)"
        yield f"patches = {self._refer(with_patches)}(patches)"
        yield f"{self._refer(seed_everything)}()"

    def _forward(self) -> Iterator[str]:
        yield f"with {self._refer(with_modes)}(modes):"
        yield from indented(super()._forward())
