"""Compare what a target shows with what the reference showed, and name the kind of difference."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from conformance.checking.looking import Seen, glance_for, look
from conformance.checking.subject import Subject, torch_class
from conformance.observers import write_shows
from reference_impl.program.interpret import Scope
from reference_impl.program.trace import Sight, Snapshot
from reference_impl.storage import Storage
from reports.record import KINDS

_ASPECTS = ("shape", "dtype", "values", "memory", "strides", "offset", "contiguous", "bits")


class Divergence(NamedTuple):
    kind: str
    aspect: str  # an observer's name, or "error", "results", "write", "process"
    expected: Any
    actual: Any
    names: tuple[str, ...] = ()  # the variable; for sharing, the two variables
    call: int = 0
    at: int = 0  # the index of the moment
    seen: tuple[tuple[str, Seen], ...] = ()

    @property
    def severity(self) -> int:
        return -KINDS.index(self.kind)


def worst(found: Iterable[Divergence | None]) -> Divergence | None:
    """The first of the worst kind."""
    return max(filter(None, found), key=lambda divergence: divergence.severity, default=None)


def compare_errors(
    subject: Subject, expected: Exception | None, raised: Sequence[BaseException]
) -> Divergence | None:
    """`raised` is the target's error and any that it wraps, outermost first."""
    if expected is None and not raised:
        return None
    if expected is not None and torch_class(expected) in map(subject.error_class, raised):
        return None
    wanted = expected and f"{torch_class(expected)}: {expected}"
    got = f"{subject.error_class(raised[-1])}: {raised[-1]}" if raised else None
    return Divergence("error-type" if wanted and got else "raises", "error", wanted, got)


class Comparison:
    """Follows one program. It remembers which of the target's storages is which of ours."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._glance = glance_for(subject)
        self._identify = subject.observers["storage"]
        self._theirs: dict[Storage, tuple[Hashable, str]] = {}
        self._ours: dict[Hashable, tuple[Storage, str]] = {}

    def forget_storages(self) -> None:
        """Call before seeing everything again: a mutation may have moved a tensor."""
        self._theirs, self._ours = {}, {}

    def compare(self, sights: Sequence[Sight], scope: Scope) -> Divergence | None:
        """The worst difference in these sights."""
        glance, identify, renew = self._glance, self._identify, self._subject.pulse.renew
        found: list[Divergence | None] = []
        for name, expected, storage, memory in sights:
            x = scope[name]
            if storage is None:
                if type(x) is not type(expected) or x != expected:
                    found.append(Divergence("value", "results", expected, repr(x), (name,)))
                continue
            renew()  # the time limit is for one look, however many tensors there are
            try:
                same = glance(x, expected)
            except Exception:
                same = False
            if not same and (difference := self._difference(name, x, expected, memory)):
                found.append(difference)
                if difference.kind == "shape":
                    continue
            elif same and memory is not None:
                found.append(self._unequal(name, x, expected, "memory", memory))
            try:
                key = identify(x) if identify else None
            except Exception:  # looking ends the run if the fault is an adapter's
                look(self._subject, "storage", x, expected.dtype)
                continue
            if key is not None:
                paired = self._theirs.get(storage)
                if paired is None or paired[0] != key:
                    found.append(self._pair(name, storage, key))
        return worst(found) if any(found) else None

    def probe_sharing(self, result: Sight, operand: Sight, scope: Scope) -> Divergence | None:
        """Where storages cannot be identified: write to a result, and read its operand."""
        read, ours, theirs = self._subject.observers["values"], result.shown, operand.shown
        if (
            not read
            or not self._subject.write
            or result.storage is None
            or ours.dtype != theirs.dtype
        ):
            return None
        if not ours.values or any(v is None or v != v for v in (ours.values[0], *theirs.values)):
            return None
        expected = result.storage is operand.storage and ours.offset in theirs.layout.addresses()
        names = (result.name, operand.name)
        try:
            x, other = scope[result.name], scope[operand.name]
            actual = write_shows(x, other, len(ours.shape), read, self._subject.write)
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
        self, name: str, x: Any, expected: Snapshot, memory: list[Any] | None
    ) -> Divergence | None:
        """The worst of every aspect. With another shape or dtype, the rest would mean nothing."""
        found = []
        for aspect in _ASPECTS:
            wanted = memory if aspect == "memory" else getattr(expected, aspect)
            if wanted is not None and (one := self._unequal(name, x, expected, aspect, wanted)):
                if one.kind == "shape":
                    return one
                found.append(one)
        return worst(found)

    def _unequal(
        self, name: str, x: Any, expected: Snapshot, aspect: str, wanted: Any
    ) -> Divergence | None:
        got = look(self._subject, aspect, x, expected.dtype)
        kind = None if got is None or got == wanted else _kind(aspect, expected, wanted, got)
        return Divergence(kind, aspect, wanted, got, (name,)) if kind else None


def _kind(aspect: str, tensor: Snapshot, wanted: Any, got: Any) -> str | None:
    """The kind of an inequality, or None where it means nothing."""
    if aspect in ("shape", "dtype"):
        return "shape"
    if aspect in ("values", "memory"):
        # How much storage lies behind a tensor is not promised, so only the common part counts.
        comparable = aspect == "memory" or len(got) == len(wanted)
        same = not isinstance(got, str) and comparable and all(map(_same_value, wanted, got))
        return None if same else "value"
    if aspect in ("strides", "offset") and not tensor.values:
        return "cosmetic"
    if aspect == "strides" and len(got) == len(wanted):
        moved = any(size > 1 and a != b for size, a, b in zip(tensor.shape, wanted, got))
        return "stride" if moved else "cosmetic"
    return "stride"


def _same_value(expected: Any, actual: Any) -> bool:
    return bool(
        expected is None or expected == actual or (expected != expected and actual != actual)
    )
