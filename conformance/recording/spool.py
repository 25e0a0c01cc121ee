"""The folder in which recorded calls wait for the tests to end."""

import pickle
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from conformance.recording.shelf import Recording, Shelf
from strategies.calls.trial import CallKey

MOST_BYTES = 2**30
_NO_ROOM = "the recordings had reached 1 GiB"


class Recorded(NamedTuple):
    """Of one package."""

    calls: list[Recording]  # in the order to check them
    seen: int  # calls with a tensor argument
    left_out: dict[
        str, set[str]
    ]  # the functions with calls that were not recorded, for each reason

    @staticmethod
    def load(folder: str, package: str) -> "Recorded":
        calls, *rest = pickle.loads(Path(folder, package).read_bytes())
        return Recorded([Recording(*call) for call in calls], *rest)


def payload_path(folder: str, key: CallKey) -> Path:
    return Path(folder, f"{key.function}-{key.arguments}")


class Spool:
    """Takes what `Recorder.news` gives, from any process."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._shelf = Shelf()
        self._sizes: dict[CallKey, int] = {}
        self._seen: Counter[str] = Counter()
        self._left_out: set[tuple[str, str, str]] = set()

    def take(self, news: bytes) -> None:
        calls, seen, left_out = pickle.loads(news)
        self._seen.update(seen)
        self._left_out |= left_out
        for fields, payload in calls:
            self._add(Recording(*fields), payload)

    def seal(self, package: str) -> None:
        """Write what `Recorded.load` reads."""
        left_out: dict[str, set[str]] = {}
        for home, op, why in self._left_out:
            if home == package:
                left_out.setdefault(why, set()).add(op)
        calls: list[Any] = [*map(tuple, self._shelf.chosen(package))]
        Path(self.folder, package).write_bytes(pickle.dumps((calls, self._seen[package], left_out)))

    def _add(self, call: Recording, payload: bytes) -> None:
        if not self._shelf.wants(call):
            return
        if sum(self._sizes.values()) + len(payload) > MOST_BYTES:
            self._left_out.add((call.package, call.op, _NO_ROOM))
            return
        self._sizes[call.key] = payload_path(self.folder, call.key).write_bytes(payload)
        for key in self._shelf.add(call):
            payload_path(self.folder, key).unlink()
            del self._sizes[key]
