"""Steps whose result PyTorch's documentation leaves open, though eager's is predictable.

A target that names one of these is not checked on such steps. docs/limits.md lists them.
"""

from collections.abc import Callable, Collection

from stridecheck.conformance.programs.oracles.choice import evaluate
from stridecheck.conformance.programs.oracles.eager import repeats
from stridecheck.reference_impl.errors import REFUSALS, NoValues, Unspecified
from stridecheck.reference_impl.limits import layouts_only
from stridecheck.reference_impl.program.trace import Moment, Trace
from stridecheck.reference_impl.registry import REQUIRES_GRAD, Family, family_of, reads_storage
from stridecheck.reference_impl.storage import Storage


def _overlapping_write(moment: Moment, inputs: set[Storage]) -> bool:
    """A write to a tensor in which two elements share an address."""
    step = moment.step
    assert step is not None
    if family_of(step.op) is Family.RESTRIDE or step.op == REQUIRES_GRAD:
        return False
    written = step.destinations
    return any(
        repeats(x.layout) for name, x in zip(step.operands, moment.operands) if name in written
    )


def _inner_layout(moment: Moment, inputs: set[Storage]) -> bool:
    """An op that addresses the raw storage of a tensor that was made inside the function."""
    assert moment.step is not None
    made_inside = any(x.storage not in inputs for x in moment.operands)
    return reads_storage(moment.step.op) and made_inside


def _refusal_of_values(moment: Moment, inputs: set[Storage]) -> bool:
    """A step that is refused only for its operands' values, such as an index out of range."""
    step = moment.step
    if not moment.error or step is None:
        return False
    scope = {name: x.with_layout(x.layout) for name, x in zip(step.operands, moment.operands)}
    blank = {x.storage: Storage(x.storage.nbytes(), None) for x in moment.operands}
    for x in scope.values():
        x.storage = blank[x.storage]
    try:
        with layouts_only(above=0):  # a list in a subscript becomes a tensor, with no values either
            evaluate(step, scope)
    except (NoValues, Unspecified):
        return True
    except REFUSALS:
        return False
    return True


FREEDOMS: dict[str, Callable[[Moment, set[Storage]], bool]] = {
    "overlapping-write": _overlapping_write,
    "inner-layout": _inner_layout,
    "refusal-of-values": _refusal_of_values,
}


def first_free(freedoms: Collection[str], trace: Trace, moments: list[Moment]) -> int:
    """The index of the first moment that uses a freedom, or their number if none does."""
    for at, moment in enumerate(moments if freedoms else ()):
        if moment.step and any(FREEDOMS[name](moment, trace.inputs) for name in freedoms):
            return at
    return len(moments)
