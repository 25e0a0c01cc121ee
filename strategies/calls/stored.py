"""A trial as a case file, and as one line for a command. docs/cases.md describes the file."""

from typing import Any, NamedTuple

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.load import MAX_CASE_BYTES
from stridecheck.reference_impl.program.stored import FORMAT
from stridecheck.reference_impl.text import check_format, read_json
from stridecheck.strategies.calls.trial import Trial

_LINES, _TRIALS = "; ", " ;; "


class CallCase(NamedTuple):
    home: str  # the file or module that yields the call
    trial: Trial
    ran_before: tuple[Trial, ...] = ()  # in its process, if it does not repeat alone

    def to_json(self) -> dict[str, Any]:
        earlier = {"ran_before": [list(t.lines()) for t in self.ran_before]}
        case = {"format": FORMAT, "file": self.home, "trial": list(self.trial.lines())}
        return case | earlier if self.ran_before else case

    def to_text(self) -> str:
        return _TRIALS.join(_LINES.join(t.lines()) for t in (*self.ran_before, self.trial))

    @classmethod
    def read(cls, home: str, given: str) -> "CallCase":
        """From what `to_text` gives, or from the path of a case file."""
        if Trial.is_written_in([given]):
            every, origin = [text.split(_LINES) for text in given.split(_TRIALS)], "--only"
        else:
            every, origin = _in_file(given), given
        *earlier, trial = (Trial.parse(lines, origin) for lines in every)
        return cls(home, trial, tuple(earlier))


def _in_file(path: str) -> list[list[str]]:
    data = read_json(path, MAX_CASE_BYTES)
    check_format(data, "case", FORMAT, path)
    if "trial" not in data:
        raise BadInput(f"{path}: this case is a program; give it to `stridecheck replay`")
    earlier = data.get("ran_before", [])
    every = [*earlier, data["trial"]] if isinstance(earlier, list) else [earlier]
    if not all(isinstance(t, list) and all(isinstance(line, str) for line in t) for t in every):
        raise BadInput(f"{path}: a trial must be a list of lines of text")
    return every
