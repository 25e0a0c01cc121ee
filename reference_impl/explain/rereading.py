"""Why a tensor's bytes cannot be read as another dtype, and what to write instead."""

from collections.abc import Callable, Iterator
from itertools import islice

from stridecheck.reference_impl.constants import CONSTANTS
from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.explain.notes import Fix, amount
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.layout.reshape import runs, view
from stridecheck.reference_impl.program.data import Const, Step


class Rereading:
    """A `view(dtype)` or a `view_as_complex`."""

    def __init__(self, old: DType, new: DType | None) -> None:
        """`new` is None for pairs that become complex numbers."""
        self._old, self._new = old, new
        self._group = (
            max(new.itemsize // old.itemsize, 1) if new else 2
        )  # old elements in a new one

    @classmethod
    def of(cls, step: Step, old: DType) -> "Rereading | None":
        if step.op == "view_as_complex":
            return cls(old, None)
        given = (*step.args[1:], *dict(step.kwargs).values()) if step.op == "view" else ()
        new = next((CONSTANTS[each.name] for each in given if type(each) is Const), None)
        return cls(old, new) if isinstance(new, DType) and new.itemsize != old.itemsize else None

    def obstacles(self, layout: Layout) -> set[str]:
        """What a layout would need, and lacks."""
        (sizes, strides, offset), group = layout, self._group
        if not sizes:
            return {"a dimension"}
        outer = [stride for size, stride in zip(sizes, strides[:-1]) if self._new or size != 1]
        last = f"a last size that is a multiple of {group}" if self._new else "a last size of 2"
        lacks = {
            "a last stride of 1": strides[-1] != 1,
            last: sizes[-1] % group if self._new else sizes[-1] != 2,
            f"other strides that are multiples of {group}": any(s % group for s in outer),
            f"an offset that is a multiple of {group}": offset % group,
        }
        return {need for need, lacking in lacks.items() if lacking}

    def needs(self, layout: Layout, name: str) -> list[str]:
        sizes, strides, offset = layout
        return [
            f"{name} has shape {sizes}, strides {strides} and offset {offset}.",
            f"This needs {', and '.join(sorted(self.obstacles(layout)))}.",
        ]

    def fixes(self, layout: Layout, x: str, works_on: Callable[[Layout], bool]) -> list[Fix]:
        """The least that makes the same call work on `x`."""
        call = f"{{}}.view({self._new})" if self._new else "torch.view_as_complex({})"
        working = (fix for fix, changed in self._changes(layout) if works_on(changed))
        found = [Fix(call.format(x + fix.code), fix.cost) for fix in islice(working, 1)]
        if self._new:
            found.append(Fix(f"{x}.to({self._new})", "converts each value, and keeps the shape"))
        return found

    def _changes(self, layout: Layout) -> Iterator[tuple[Fix, Layout]]:
        copies = f"copies {amount(layout.numel, self._old)}"
        packed, flat = Layout.contiguous(layout.sizes), Layout.contiguous((layout.numel,))
        clone = ".clone(memory_format=torch.contiguous_format)"
        if not layout.is_contiguous():
            yield Fix(".contiguous()", copies), packed
        yield Fix(clone, f"{copies}; contiguous() would keep the offset and the strides"), packed
        if len(runs(layout)) == 1:
            yield Fix(".view(-1)", "copies nothing, and is flat"), view(layout, flat.sizes)
        yield Fix(f"{clone}.view(-1)", f"{copies}, and is flat"), flat
