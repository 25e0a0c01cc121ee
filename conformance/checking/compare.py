"""Compare what a target shows with what the reference showed, and name the kind of difference."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from conformance.checking.subject import Subject, torch_class
from conformance.loading import adapter_fault
from conformance.observers import write_shows
from reference_impl.dtypes import DTYPES
from reference_impl.program.interpret import Scope
from reference_impl.program.trace import Sight, Snapshot
from reference_impl.storage import Storage
from reports.record import KINDS

PICTURED = 4096  # elements, beyond which a tensor is not kept for the report's picture


class Seen(NamedTuple):
    """A target's tensor, kept for the report."""

    shown: Snapshot
    storage: int | None
    memory: list[Any] | None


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


def compare_errors(
    subject: Subject, expected: Exception | None, raised: Sequence[BaseException]
) -> Divergence | None:
    """`raised` is the target's error and any that it wraps, outermost first."""
    wanted = expected and f"{torch_class(expected)}: {expected}"
    got = f"{subject.error_class(raised[-1])}: {raised[-1]}" if raised else None
    if wanted is None or got is None:
        return None if wanted is got else Divergence("raises", "error", wanted, got)
    assert expected is not None
    if torch_class(expected) in map(subject.error_class, raised):
        return None
    return Divergence("error-type", "error", wanted, got)


class Comparison:
    """Follows one program. It remembers which of the target's storages is which of ours."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._see = see = subject.observers
        self._all = tuple(see[name] or _nothing for name in Snapshot._fields)
        self._in_elements = not subject.target.strides_in_bytes
        self._identify = see["storage"]
        self._theirs: dict[Storage, tuple[Hashable, str]] = {}
        self._ours: dict[Hashable, tuple[Storage, str]] = {}

    def forget_storages(self) -> None:
        """Call before seeing everything again: a mutation may have moved a tensor."""
        self._theirs, self._ours = {}, {}

    def compare(self, sights: Sequence[Sight], scope: Scope) -> Divergence | None:
        """The worst difference in these sights."""
        shape, dtype, strides, offset, contiguous, bits, values = self._all
        found: list[Divergence] = []
        for sight in sights:
            name, expected, storage, memory = sight
            x = scope[name]
            try:  # This is the hot path. Only a mismatch is looked into.
                same = (
                    self._in_elements
                    and shape(x) == expected[0]
                    and (dtype(x), strides(x), offset(x), contiguous(x), bits(x), values(x))
                    == expected[1:]
                )
            except Exception:
                same = False
            if not same or memory is not None:
                found += self._differences(sight, x)
            if (
                storage is not None
                and self._identify
                and (same or not found or found[-1].kind != "shape")
            ):
                key = self._identify(x)
                if key is not None:
                    theirs = self._theirs.setdefault(storage, (key, name))
                    ours = self._ours.setdefault(key, (storage, name))
                    if theirs[0] != key:
                        found.append(
                            Divergence("aliasing", "storage", True, False, (name, theirs[1]))
                        )
                    elif ours[0] is not storage:
                        found.append(
                            Divergence("aliasing", "storage", False, True, (name, ours[1]))
                        )
        return max(found, key=lambda divergence: divergence.severity) if found else None

    def probe_sharing(self, result: Sight, operand: Sight, scope: Scope) -> Divergence | None:
        """Where storages cannot be identified: write to a result, and read its operand."""
        read, ours, theirs = self._see["values"], result.shown, operand.shown
        if not read or result.storage is None or ours.dtype != theirs.dtype:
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

    def keep(self, sights: Sequence[Sight], scope: Scope) -> tuple[tuple[str, Seen], ...]:
        """As much of the target's side as can be shown in a picture."""
        kept = {}
        numbers: dict[Hashable, int] = {}
        for name, expected, storage, _ in sights:
            if storage is None or name not in scope:
                continue
            x = scope[name]
            small = storage.nbytes() <= PICTURED * DTYPES[expected.dtype].itemsize
            sound = self._try("shape", x) == expected.shape and len(expected.values) <= PICTURED
            shown = Snapshot._make(
                self._try(aspect, x, expected.dtype) if aspect != "values" or sound else None
                for aspect in Snapshot._fields
            )
            key = self._try("storage", x)
            number = None if key is None else numbers.setdefault(key, len(numbers))
            if shown.shape is not None:
                kept[name] = Seen(
                    shown, number, self._try("memory", x) if small and sound else None
                )
        return tuple(kept.items())

    def _differences(self, sight: Sight, x: Any) -> Iterator[Divergence]:
        name, expected, storage, memory = sight
        if storage is None:
            if type(x) is not type(expected) or x != expected:
                yield Divergence("value", "results", expected, repr(x), (name,))
            return
        for aspect in ("shape", "dtype", "values", "memory", *Snapshot._fields[2:-1]):
            wanted = memory if aspect == "memory" else getattr(expected, aspect)
            if wanted is None or not self._see[aspect]:
                continue
            try:
                got = self._look(aspect, x, expected.dtype)
            except Exception as error:
                if self._subject.is_unsupported(None, error):
                    continue
                if aspect in self._subject.target.observers and self._subject.raised_at_home(error):
                    raise adapter_fault(self._subject.loaded.name, error) from None
                got = f"{type(error).__name__}: {error}"
            kind = None if got is None or got == wanted else _kind(aspect, expected, wanted, got)
            if kind:
                yield Divergence(kind, aspect, wanted, got, (name,))
            if kind == "shape":
                return

    def _look(self, aspect: str, x: Any, dtype: str) -> Any:
        observer = self._see[aspect]
        value = observer(x) if observer else None
        if aspect in ("shape", "strides", "bits") and value is not None:
            value = tuple(value)
        return self._subject.in_elements(value, dtype) if aspect in ("strides", "offset") else value

    def _try(self, aspect: str, x: Any, dtype: str = "") -> Any:
        try:
            return self._look(aspect, x, dtype)
        except Exception:
            return None


def _kind(aspect: str, tensor: Snapshot, wanted: Any, got: Any) -> str | None:
    """The kind of an inequality, or None where it means nothing."""
    if aspect in ("shape", "dtype"):
        return "shape"
    if aspect in ("values", "memory"):
        # A storage may be longer than ours: only its bytes that we know are promised.
        long_enough = len(got) >= len(wanted) if aspect == "memory" else len(got) == len(wanted)
        same = not isinstance(got, str) and long_enough and all(map(_same_value, wanted, got))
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


def _nothing(x: Any) -> None:
    return None
