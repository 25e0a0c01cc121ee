"""Which recorded calls are kept. The choice does not depend on the order of the tests."""

from collections.abc import Mapping
from typing import NamedTuple

from stridecheck.strategies.calls.trial import CallKey

CALLS_PER_FUNCTION = 5
_MOST_FEATURES = 100  # of one function
OPTION = "option "  # begins a feature that is likely to choose a code path
_OPTION_WEIGHT = 3


class Recording(NamedTuple):
    """All of a call but its arguments. It is plain data, since it travels between processes."""

    package: str
    op: str
    function: str  # a digest, as in a CallKey
    variety: str  # a digest of the features
    features: frozenset[str]  # its dtypes, ranks, options and so on
    merit: tuple[int, ...]  # how well it can show a layout
    test: str
    path: tuple[str, ...] = ()  # sys.path
    environment: Mapping[str, str] = {}  # the variables that were set since pytest started
    files: tuple[tuple[str, str], ...] = ()  # the names and paths of the test modules that it needs
    folder: str = ""  # the working directory
    dropped: tuple[str, ...] = ()  # the types of the objects that could not be copied
    strings: Mapping[str, str] = {}  # as in Patched
    private: Mapping[str, str] = {}  # likewise, and the values of `environment`

    @property
    def key(self) -> CallKey:
        """It has no sizes and no values, so a baseline holds for tests that draw theirs."""
        return CallKey(self.op, self.function, self.variety)

    @property
    def is_quick(self) -> bool:
        return bool(self.merit[1])

    def beats(self, other: "Recording") -> bool:
        return (self.merit, other.test, self.variety) > (other.merit, self.test, other.variety)


class Selection:
    """For each feature of each function, the best call that has it."""

    def __init__(self) -> None:
        self._best: dict[tuple[str, str], dict[str, Recording]] = {}

    def wants(self, call: Recording) -> list[str]:
        """The features for which it is the best so far."""
        best = self._best.get((call.package, call.function), {})
        room = len(best) < _MOST_FEATURES
        return [f for f in call.features if (call.beats(best[f]) if f in best else room)]

    def add(self, call: Recording) -> set[CallKey]:
        """Returns the calls that it has made needless."""
        won = self.wants(call)
        best = self._best.setdefault((call.package, call.function), {})
        beaten = {best[feature].key for feature in won if feature in best}
        best.update(dict.fromkeys(won, call))
        return beaten - {kept.key for kept in best.values()}

    def chosen(self, package: str) -> list[Recording]:
        """Every function's best call comes before any second one, in case time runs out."""
        ranked = [
            (turn, call.key, call)
            for (home, _), best in self._best.items()
            if home == package
            for turn, call in enumerate(_varied([best[feature] for feature in sorted(best)]))
        ]
        return [call for *_, call in sorted(ranked, key=lambda entry: entry[:2])]


def _varied(calls: list[Recording]) -> list[Recording]:
    """The best, and then each that adds most to those before it. Only one may be large."""
    taken = [max(calls, key=lambda call: call.merit)]
    covered = set(taken[0].features)

    def gain(call: Recording) -> int:
        if not call.is_quick and not all(each.is_quick for each in taken):
            return 0
        return sum(_OPTION_WEIGHT if f.startswith(OPTION) else 1 for f in call.features - covered)

    while len(taken) < CALLS_PER_FUNCTION and (left := [call for call in calls if gain(call)]):
        taken.append(max(left, key=lambda c: (c.is_quick, bool(c.merit[0]), gain(c), c.merit)))
        covered |= taken[-1].features
    return taken
