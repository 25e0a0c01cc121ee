"""The folder in which recorded calls wait for the tests to end."""

import pickle
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stridecheck.conformance.calls.recording.selection import Recording, Selection
from stridecheck.reports.gaps import Gap, Reason
from stridecheck.strategies.calls.trial import CallKey

DEFAULT_MIB = 128  # of a call with its module; a check takes some 12 times as much
_LARGEST_CALLS = 16  # that the folder may hold


class Recorded(NamedTuple):
    """Of one package."""

    calls: list[Recording]  # in the order to check them
    seen: int  # calls with a tensor argument
    gaps: list[Gap]  # the calls that were not recorded

    @staticmethod
    def load(folder: str, package: str) -> "Recorded":
        recorded: Recorded = pickle.loads(Path(folder, package).read_bytes())
        return recorded


def payload_path(folder: str, key: CallKey) -> Path:
    return Path(folder, f"{key.function}-{key.arguments}")


class Spool:
    """Takes what `Recorder.news` gives, from any process."""

    def __init__(self, folder: str, call_mib: int) -> None:
        """`folder` is empty if none could be made."""
        self.folder, self._most_mib = folder, _LARGEST_CALLS * max(call_mib, DEFAULT_MIB)
        self._selection = Selection()
        self._sizes: dict[CallKey, int] = {}
        self._seen: Counter[str] = Counter()
        self._left_out: set[tuple[str, Gap]] = set()

    def take(self, news: bytes) -> None:
        calls, seen, left_out = pickle.loads(news)
        self._seen.update(seen)
        self._left_out |= left_out
        for call, payload in calls:
            self._add(call, payload)

    def functions(self) -> set[str]:
        """All that were met, whether or not a call of theirs is kept."""
        return {gap.op for _, gap in self._left_out} | {key.op for key in self._sizes}

    def seal(self, package: str) -> None:
        """Write what `Recorded.load` reads. Raises OSError."""
        if not self.folder:
            raise OSError(None, "no folder could be made in it")
        gaps = [gap for home, gap in self._left_out if home == package]
        recorded = Recorded(self._selection.chosen(package), self._seen[package], gaps)
        Path(self.folder, package).write_bytes(pickle.dumps(recorded))

    def _add(self, call: Recording, payload: bytes) -> None:
        if not self._selection.wants(call):
            return
        if why := self._why_not_written(call.key, payload):
            self._left_out.add((call.package, why.of(call.op, "recording")))
            return
        self._sizes[call.key] = len(payload)
        for key in self._selection.add(call):
            payload_path(self.folder, key).unlink(missing_ok=True)
            del self._sizes[key]

    def _why_not_written(self, key: CallKey, payload: bytes) -> Gap | None:
        """The tests need the temporary folder too, so we take at most half of its room."""
        held, draft = sum(self._sizes.values()), Path(self.folder, "draft")
        if held + len(payload) > self._most_mib << 20:
            return Reason.RECORDINGS_FULL(f"{self._most_mib:,}")
        try:
            if self.folder and held + 2 * len(payload) <= shutil.disk_usage(self.folder).free:
                draft.write_bytes(payload)
                draft.replace(payload_path(self.folder, key))
                return None
        except OSError:
            with suppress(OSError):
                draft.unlink()
        return Reason.NO_ROOM()
