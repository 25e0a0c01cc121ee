"""The result of an op that is not pointwise: a new tensor, or the caller's `out`."""

from collections.abc import Sequence
from typing import Any

from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.memory import Values, allocate, overwrite
from stridecheck.reference_impl.ops.elements import copying
from stridecheck.reference_impl.ops.elements.races import Race
from stridecheck.reference_impl.strided import Tensor


class Result:
    """The ops take these steps in different orders, which shows in `out` after a refusal."""

    def __init__(self, out: Tensor | None, dtype: DType, sources: Sequence[Tensor]) -> None:
        copying.refuse_other_dtype(out, dtype)
        self._out = out
        self.target = None if out is None else copying.resolved(out)
        self._dtype = dtype
        self._sources = sources

    def refuse_overlap(self, may_be_last: bool = False) -> None:
        if self.target is not None:
            copying.refuse_broadcast(self.target)
            copying.refuse_overlap(self.target, self._sources[:-1], unless_full=False)
            copying.refuse_overlap(self.target, self._sources[-1:], unless_full=may_be_last)

    def lay_out(self, layout: Layout) -> None:
        self._layout = layout
        if self.target is not None:
            copying.resize(self.target, layout)

    def fill(self, compute: Values, accumulates: bool = False) -> Tensor:
        """An op that `accumulates` writes other values first, so any overlap at all would show."""
        out, target = self._out, self.target
        if out is None or target is None:
            return allocate(self._layout, self._dtype, compute)

        def values() -> Sequence[Any]:
            result = compute()
            written = [object() for _ in result] if accumulates else result
            race = Race(target, target.layout.addresses(), written)
            for source in self._sources:
                race.check_untouched(source)
            return result

        with copying.stopping_halfway(target):
            overwrite(target, values)
        return copying.write_back(out, target)


def check_keeps_operands(out: Tensor | None, shape: Shape, operands: Sequence[Tensor]) -> None:
    """Some ops resize an `out` that is also their operand, and go on to read what is left."""
    if out is not None and out.shape != shape and any(x is out for x in operands):
        raise Unspecified(Why.MISHANDLED)
