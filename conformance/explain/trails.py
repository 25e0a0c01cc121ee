"""What is known of live tensors. It hangs on their storages, and goes when they do."""

from collections import OrderedDict
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from torch import Tensor, UntypedStorage

from stridecheck.conformance.explain.places import Step, step_here
from stridecheck.reference_impl.explain.seams import Trail
from stridecheck.reference_impl.layout.core import Layout, contiguous_strides

_MOST_PER_STORAGE = 128


def layout_of(x: Tensor) -> Layout:
    return Layout(tuple(x.shape), x.stride())


def is_plain(x: Tensor) -> bool:
    """Whether it needs no trail. A channels-last image of one channel is contiguous too, and yet a
    convolution follows it."""
    if not x.is_contiguous():
        return False
    return x.dim() < 4 or x.stride(1) != 1 or x.stride() == contiguous_strides(tuple(x.shape))


class Trails:
    def __init__(self) -> None:
        self._known: WeakKeyDictionary[UntypedStorage, OrderedDict[object, Trail[Step]]]
        self._known = WeakKeyDictionary()

    def of(self, x: Tensor) -> Trail[Step]:
        """A tensor may have got a new object unseen, as from `nn.Parameter`. Then it takes the
        trail of the latest with its storage and layout."""
        known, layout = self._known.get(x.untyped_storage(), OrderedDict()), layout_of(x)
        trail = known.get((id(x), layout)) or known.get(layout)
        return self.keep(x, trail or Trail.made_by(step_here(""), layout))

    def keep(self, x: Tensor, trail: Trail[Step]) -> Trail[Step]:
        known = self._known.setdefault(x.untyped_storage(), OrderedDict())
        for key in ((id(x), trail.layout), trail.layout):
            known.pop(key, None)
            known[key] = trail
        while len(known) > _MOST_PER_STORAGE:
            known.popitem(last=False)
        return trail

    def note(self, op: str, result: Tensor, operands: Iterable[Tensor]) -> None:
        """Give a result its trail: as a view of an operand, after the order of one, or anew."""
        layout, storage, trail = layout_of(result), result.untyped_storage(), None
        for x in operands:
            if x is result:
                return
            if x.untyped_storage() is storage:
                trail = None if is_plain(x) else self.of(x).viewed(step_here(op), layout)
                break
            if not trail and not is_plain(x):
                trail = self.of(x).followed(layout)
        self.keep(result, trail or Trail.made_by(step_here(op), layout))
