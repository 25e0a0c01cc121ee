"""Put a difference between two tensors into words and evidence."""

from typing import Any

from torch import Tensor

from stridecheck.conformance.calls.devices import DeviceLost
from stridecheck.conformance.calls.judging.evidence import Evidence, Texts
from stridecheck.conformance.calls.judging.expectation import form
from stridecheck.conformance.calls.running.outcome import Place
from stridecheck.conformance.calls.running.strays import Probe, Stray
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.privacy import hide
from stridecheck.conformance.rounding.tensors import Mismatch, rounds
from stridecheck.conformance.tensors import differing

PICTURED = 1024  # elements
_SHOWN = 8  # elements, in a line of text


def wrong_values(
    place: Place,
    expected: Tensor,
    actual: Tensor,
    wrong: Mismatch,
    tolerance: tuple[float, float] | None,
) -> Divergence:
    worst = int((wrong.errors - wrong.allowed).argmax())
    position, error = int(wrong.positions[worst]), float(wrong.errors[worst])
    index = _index(position, tuple(expected.shape))
    many = f"{wrong.size:,} of {expected.numel():,} elements"
    extent = f"{many}, by up to {error:.3g}, at {list(index)}" if index else f"by {error:.3g}"
    evidence = Evidence(extent, tolerance and wrong.tightened(tolerance, expected, worst))
    wanted, got = (_window(x, position) for x in (expected, actual))
    return Divergence("value", place.aspect, wanted, got, (place.name,), evidence=evidence)


def trampled(name: str, before: Tensor, after: Tensor) -> Divergence:
    (cells,) = differing(before, after).nonzero(as_tuple=True)
    first = int(cells[0]) if len(cells) else 0
    extent = f"{len(cells):,} of the storage's other cells, the first at address {first}"
    shown = slice(first + 2 * _SHOWN if first < PICTURED else 0)
    evidence = Evidence(extent, (0, 0), memory={name: (texts(before[shown]), texts(after[shown]))})
    wanted, got = _window(before, first), _window(after, first)
    return Divergence("value", "outside", wanted, got, (name,), evidence=evidence)


def unwritten(place: Place, part: Tensor, elements: Tensor) -> Divergence:
    first = int(elements.nonzero()[0])
    where = f", the first at {list(index)}" if (index := _index(first, tuple(part.shape))) else ""
    extent = f"{int(elements.sum()):,} of {part.numel():,} elements{where}"
    evidence = Evidence(extent, (0, 0), aspect=place.aspect)
    got = f"{_window(part, first)}, if new memory holds {101 if rounds(part) else 1}"
    return Divergence(
        "value",
        "unwritten",
        "the same whatever new memory holds",
        got,
        (place.name,),
        evidence=evidence,
    )


def _index(position: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    index = []
    for size in reversed(shape):
        position, at = divmod(position, size)
        index.append(at)
    return tuple(reversed(index))


def _window(x: Tensor, position: int) -> str:
    """A few elements in row-major order, with this one among them."""
    start = position // _SHOWN * _SHOWN
    shown = texts(x.flatten()[start : start + _SHOWN], digits=7)
    items = ["..."] * bool(start) + [*shown] + ["..."] * (x.numel() > start + _SHOWN)
    return f"[{', '.join(items)}]" if x.dim() else shown[0]


def texts(x: Tensor, digits: int = 3) -> Texts:
    values: list[Any] = x.flatten().tolist()
    return tuple(str(v) if isinstance(v, int) else f"{v:.{digits}g}" for v in values)


def wrong_form(
    place: Place, wanted: Any, got: Any, tolerance: tuple[float, float] | None
) -> Divergence:
    kind = "value" if all(isinstance(part, str) for part in (wanted, got)) else "shape"
    theirs, ours = (hide(str(form(part))) for part in (wanted, got))
    return Divergence(
        kind, place.aspect, theirs, ours, (place.name,), evidence=Evidence(tolerance=tolerance)
    )


def faulted(lost: DeviceLost) -> Divergence:
    return Divergence("crash", "process", "runs to the end", f"a kernel faults: {hide(str(lost))}")


def strayed(stray: Stray, probe: Probe = Probe()) -> Divergence:  # noqa: B008
    aspect = "reads" if stray.access == "reads" else "outside"
    evidence = Evidence(stray=stray, probe=None if stray.kernel else probe)
    return Divergence(
        "value", aspect, "only its own elements", str(stray), (stray.name,), evidence=evidence
    )
