"""The ops that a cause speaks of, where its own is only an example."""

from collections.abc import Callable
from inspect import signature

from stridecheck.reference_impl.registry import OPS, Family, Op, family_of
from stridecheck.reports.record import Cause


def _takes_out(op: Op) -> bool:
    return "out" in signature(op.rule).parameters


_GROUPS: dict[str, Callable[[Op], bool]] = {
    "out=": _takes_out,
    "a compute op": lambda op: op.family is Family.COMPUTE,
    "a resize": lambda op: op.family is Family.RESTRIDE and op.reads_storage,
    "a reordering": lambda op: op.family is Family.RESTRIDE and not op.reads_storage,
}


def ops_covered(cause: Cause) -> set[str]:
    tests = [
        _GROUPS[group] for need in cause.needs if (group := need.removeprefix("at ")) in _GROUPS
    ]
    if "a write" in cause.needs and family_of(cause.op) is Family.WRITE and not cause.names_op:
        tests.append(lambda op: op.family is Family.WRITE)
    return {name for name, op in OPS.items() if any(test(op) for test in tests)}
