"""What is unusual about a step's tensors and arguments. Causes are stated in these terms."""

from collections.abc import Iterable, Iterator
from typing import Any

from stridecheck.reference_impl.dtypes import Kind
from stridecheck.reference_impl.layout.classes import classify
from stridecheck.reference_impl.program import Step
from stridecheck.reference_impl.program.trace import Trace
from stridecheck.reference_impl.registry import forms_of
from stridecheck.reference_impl.strided import Tensor

_PLAINEST_OF_KIND = ("int64", "float32", "bool", "complex64")
_NOT_CONTIGUOUS = ("permuted", "gapped", "broadcast", "overlapping")
_VECTOR_WIDTH = 16
_MANY = 256  # elements
MODEST = 80  # up to this, a size is nothing to remark on, and is reduced by 1 at a time


def roughly(traits: Iterable[str]) -> set[str]:
    """Without the ranks, and with one word for all the ways of not being contiguous."""
    kept = (trait for trait in traits if not trait.startswith("rank"))
    return {"not contiguous" if trait in _NOT_CONTIGUOUS else trait for trait in kept}


def tensor_traits(tensors: list[Tensor]) -> Iterator[str]:
    """How tensors differ from the plainest: short, 1-d, contiguous int64, each by itself.

    Where one trait implies another, both are given, so that a special case has a superset.
    """
    for x in tensors:
        classes = classify(x.layout)
        yield from (name for name in classes if name != "contiguous")
        yield from (f"rank {rank} or more" for rank in range(2, x.ndim + 1))
        if max(x.shape, default=0) > _VECTOR_WIDTH:
            yield "long dimension"
        if (count := x.numel()) >= _MANY:
            powers = range(_MANY.bit_length() - 1, count.bit_length())
            yield from (f"{1 << power} elements or more" for power in powers)
        if x.dtype.kind is not Kind.INT:
            yield x.dtype.kind.name.lower()
        if x.dtype.name not in _PLAINEST_OF_KIND:
            yield x.dtype.name
        if x.conj_bit:
            yield "conjugate bit"
        if x.neg_bit:
            yield "negative bit"
    if len({x.storage for x in tensors}) < len(tensors):
        yield "shared storage"


def operand_traits(trace: Trace) -> set[str]:
    """All that is unusual about the operands of the body's steps."""
    moments = (moment for call in trace.calls for moment in call)
    return {trait for moment in moments for trait in tensor_traits(moment.operands)}


def argument_traits(step: Step) -> Iterator[str]:
    if step.form is not forms_of(step.op)[0]:
        yield f"as {step.form}"
    yield from (f"keyword {key}" for key, _ in step.kwargs)
    if any(type(leaf) is int and leaf < 0 for leaf in leaves((step.args, step.kwargs))):
        yield "negative argument"


def role(step: Step) -> str:
    """All ops share the code for `out=`."""
    return "out=" if step.writes_to_out else step.op


def leaves(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, tuple | list):
            yield from leaves(value)
        elif isinstance(value, slice):
            yield from (part for part in (value.start, value.stop, value.step) if part is not None)
        else:
            yield value
