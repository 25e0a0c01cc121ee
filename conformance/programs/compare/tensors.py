"""Compare a target's tensors with the expected ones, and which of them share storage."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from stridecheck.conformance.harness.findings import Divergence, worst
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.programs.compare.glance import GLANCED, glance_for, has_the_bytes
from stridecheck.conformance.programs.observe.aspects import ASPECTS
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.programs.observe.reading import look
from stridecheck.conformance.programs.oracles.leeway import Leeway
from stridecheck.conformance.targets import observers
from stridecheck.reference_impl.observation import Observation, Snapshot
from stridecheck.reference_impl.program.interpret import Scope
from stridecheck.reference_impl.program.trace import Seen, Traced
from stridecheck.reference_impl.storage import Storage
from stridecheck.reports.gaps import Reason

_JUDGES = {name: aspect.judge for name, aspect in ASPECTS.items() if aspect.judge}
_NOT_GLANCED = [name for name in _JUDGES if name not in GLANCED]
_OF_A_GRADIENT = ("shape", "dtype", "values")  # how it lies and what it shares are not promised


class Comparison:
    """Follows one program. It remembers which of the target's storages is which of ours."""

    def __init__(self, driver: Driver, tally: Tally, case: Traced) -> None:
        program, trace = case
        stepwise = not driver.target.compile
        self._leeway = None if trace.exact else Leeway(case, stepwise)
        self._gradients = set() if trace.exact else program.gradients
        if self._gradients and not stepwise:
            self._gradients = set(map(program.as_caller(program.calls[0]), self._gradients))
        self.unread: set[str] = set()  # the variables whose values the target would not give
        self._driver = driver
        self._tally = tally
        self._glance = glance_for(driver)
        self._identify = driver.observers["storage"]
        self._theirs: dict[Storage, tuple[Hashable, str]] = {}
        self._ours: dict[Hashable, tuple[Storage, str]] = {}

    def forget_storages(self) -> None:
        """Call before seeing everything again: a mutation may have moved a tensor."""
        self._theirs, self._ours = {}, {}

    def compare(self, seen: Seen, scope: Scope, call: int, at: int) -> Divergence | None:
        """The worst difference in these variables, which are of moment `at` of `call`."""
        found = self._compare(seen, scope)
        if found and found.kind in ("value", "shape") and self._leeway:
            self._driver.heartbeat.rest()
            counted = self._tally.tensors
            suspects = {n: x for n, x in seen.items() if not self._is_plainly_right(x, scope[n])}
            loose = self._leeway.loosened(suspects, call, at)
            kept = {n: loose.get(n, x) for n, x in seen.items() if n in loose or n not in suspects}
            found = self._compare(kept, scope)
            self._tally.tensors = counted
            if self._leeway.left_out:
                self._tally.gaps.add(Reason.LEFT_OPEN())
        return found

    def _compare(self, seen: Seen, scope: Scope) -> Divergence | None:
        glance, identify, renew = self._glance, self._identify, self._driver.heartbeat.renew
        tally = self._tally
        found: list[Divergence | None] = []
        for name, expected in seen.items():
            x = scope[name]
            if type(expected) is not Observation:
                if type(x) is not type(expected) or x != expected:
                    found.append(Divergence("value", "results", expected, repr(x), (name,)))
                continue
            tally.tensors += 1
            renew()  # the time limit is for one look, however many tensors there are
            if name in self._gradients:
                found.append(self._difference(name, x, expected, _OF_A_GRADIENT))
                continue
            try:
                same = glance(x, expected)
            except Exception:
                same = False
            settled = same and (expected.memory is None or self._has_the_memory(x, expected.memory))
            aspects = _NOT_GLANCED if same else _JUDGES
            if not settled and (difference := self._difference(name, x, expected, aspects)):
                found.append(difference)
                if difference.kind == "shape":
                    continue
            try:
                key = identify(x) if identify else None
            except Exception:  # looking ends the run if the fault is an adapter's
                look(self._driver, "storage", x, expected.dtype)
                tally.unread["storage"] += 1
                continue
            if key is not None:
                paired = self._theirs.get(expected.storage)
                if paired is None or paired[0] != key:
                    found.append(self._pair(name, expected.storage, key))
        return worst(found) if any(found) else None

    def _is_plainly_right(self, expected: Any, x: Any) -> bool:
        """Only a large tensor is asked, since it is costly to loosen."""
        with suppress(Exception):
            if type(expected.values) is Snapshot and self._glance(x, expected):
                return expected.memory is None or self._has_the_memory(x, expected.memory)
        return False

    def _has_the_memory(self, x: Any, memory: Sequence[Any]) -> bool:
        usual = self._driver.observers["memory"] is observers.memory
        return usual and type(memory) is Snapshot and has_the_bytes(x, memory)

    def probe_sharing(self, names: tuple[str, str], seen: Seen, scope: Scope) -> Divergence | None:
        """Where storages cannot be identified: write to a result, and read its operand."""
        read, write = self._driver.observers["values"], self._driver.write
        ours, theirs = (seen[name] for name in names)
        if not read or not write or type(ours) is not Observation or ours.dtype != theirs.dtype:
            return None
        if not ours.values or any(v is None or v != v for v in (ours.values[0], *theirs.values)):
            return None
        expected = ours.storage is theirs.storage and ours.offset in theirs.layout.addresses()
        try:
            actual = observers.write_shows(
                scope[names[0]], scope[names[1]], len(ours.shape), read, write
            )
        except Exception:  # a view may be read-only
            return None
        return (
            None if actual == expected else Divergence("aliasing", "write", expected, actual, names)
        )

    def _pair(self, name: str, storage: Storage, key: Hashable) -> Divergence | None:
        """Our storages and the target's must pair off, one to one."""
        their_key, shares_ours = self._theirs.setdefault(storage, (key, name))
        our_storage, shares_theirs = self._ours.setdefault(key, (storage, name))
        if their_key != key:
            return Divergence("aliasing", "storage", True, False, (name, shares_ours))
        if our_storage is not storage:
            return Divergence("aliasing", "storage", False, True, (name, shares_theirs))
        return None

    def _difference(
        self, name: str, x: Any, expected: Observation, aspects: Iterable[str]
    ) -> Divergence | None:
        """The worst of these aspects. With another shape or dtype, the rest would mean nothing."""
        found = None
        for aspect in aspects:
            if (wanted := getattr(expected, aspect)) is None:
                continue
            got = look(self._driver, aspect, x, expected.dtype)
            if got is None:
                self._note_unread(name, aspect)
            elif got != wanted and (kind := _JUDGES[aspect](expected, got)):
                difference = Divergence(kind, aspect, _as_a_list(wanted), got, (name,))
                if kind == "shape":
                    return difference
                found = worst([found, difference])
        return found

    def _note_unread(self, name: str, aspect: str) -> None:
        if self._driver.observers[aspect]:  # what a target never shows is listed apart
            self._tally.unread[aspect] += 1
            if aspect == "values":
                self.unread.add(name)


def _as_a_list(wanted: Any) -> Any:
    return list(wanted) if type(wanted) is Snapshot else wanted
