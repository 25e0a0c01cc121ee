"""Read a target's tensors, through whichever observers it has."""

from collections.abc import Hashable, Mapping
from typing import Any

from stridecheck.conformance.programs.observe.aspects import ASPECTS
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.targets.faults import adapter_fault
from stridecheck.reference_impl.dtypes import DTYPES
from stridecheck.reference_impl.observation import Observation
from stridecheck.reference_impl.program.interpret import Scope

PICTURED = 4096  # elements, beyond which a tensor is not kept for the report's picture


def read(driver: Driver, aspect: str, x: Any, dtype: str) -> Any:
    """One aspect, in the reference's terms, or None if it is not shown. The target may raise."""
    observer, how = driver.observers[aspect], ASPECTS[aspect]
    value = observer(x) if observer else None
    if value is None:
        return None
    if how.address and driver.target.strides_in_bytes:
        size = DTYPES[dtype].itemsize
        return tuple(part // size for part in value) if how.sequence else value // size
    return tuple(value) if how.sequence else value


def look(driver: Driver, aspect: str, x: Any, dtype: str) -> Any:
    """As `read`, but if the target raises, a text that says so."""
    try:
        return read(driver, aspect, x, dtype)
    except Exception as error:
        if driver.is_unsupported(None, error):
            return None
        if aspect in driver.target.observers and driver.raised_at_home(error):
            raise adapter_fault(driver.loaded.name, error) from None
        return f"{type(error).__name__}: {error}"


def for_a_picture(
    driver: Driver, expected: Mapping[str, Observation], scope: Scope
) -> dict[str, Observation]:
    """As much of the target's side as can be drawn. Its storages are numbered from 0."""
    kept = {}
    numbers: dict[Hashable, int] = {}
    for name, wanted in expected.items():
        if name in scope and (seen := _drawable(driver, scope[name], wanted)):
            key = seen.storage
            kept[name] = seen._replace(
                storage=None if key is None else numbers.setdefault(key, len(numbers))
            )
    return kept


def _drawable(driver: Driver, x: Any, expected: Observation) -> Observation | None:
    def attempt(aspect: str) -> Any:
        try:
            return read(driver, aspect, x, expected.dtype)
        except Exception:
            return None

    driver.heartbeat.renew()
    if (shape := attempt("shape")) is None:
        return None
    sound = shape == expected.shape and len(expected.values) <= PICTURED
    small = expected.storage.nbytes() <= PICTURED * DTYPES[expected.dtype].itemsize
    safe = {"values": sound, "memory": sound and small}
    return Observation._make(
        attempt(name) if safe.get(name, True) else None for name in Observation._fields
    )
