"""Keep the trails up to date after each op, and log refusals, hidden copies and lost writes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from traceback import walk_tb
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, ref

import torch
from torch import Tensor, UntypedStorage

from stridecheck.conformance.explain.events import Event, Log, Operand
from stridecheck.conformance.explain.places import (
    Place,
    Step,
    is_checked_at,
    package_within,
    spelt_in,
    step_here,
    users_frame,
    users_variables,
    written_at,
)
from stridecheck.conformance.explain.roles import Role
from stridecheck.conformance.explain.trails import Trails, is_plain, layout_of
from stridecheck.conformance.tensors import whole_layout
from stridecheck.conformance.torch_internals.tensors import has_storage, is_functional, is_symbolic
from stridecheck.reference_impl.dtypes import DType, float32
from stridecheck.reference_impl.explain.rereading import Rereading
from stridecheck.reference_impl.explain.seams import Trail
from stridecheck.reference_impl.explain.spelling import Spelt
from stridecheck.reference_impl.layout.core import Shape
from stridecheck.reference_impl.layout.reshape import infer_shape

_HALVES = (torch.float16, torch.float32, torch.float64)  # of a complex number
_CANNOT_MERGE = "view size is not compatible"
_EXPLAINED = "_stridecheck_event"  # an attribute of an error


class Called(NamedTuple):
    op: str
    role: Role
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    def operands(self) -> Iterator[Tensor]:
        return tensors_in((*self.args, *self.kwargs.values()))

    def written(self) -> Iterator[Tensor]:
        if self.role is Role.WRITES or self.kwargs.get("inplace"):
            return tensors_in((*self.args, *self.kwargs.values())[:1])
        return tensors_in([self.kwargs.get("out")])


class _Copy(NamedTuple):
    event: Event
    original: "ref[UntypedStorage]"
    writes: Counter[Event]  # that have not been copied back


def tensors_in(values: Sequence[Any]) -> Iterator[Tensor]:
    """Those that have strides and a storage of their own."""
    for value in values:
        if isinstance(value, Tensor):
            if value.layout is torch.strided and has_storage(value) and not _is_odd(value):
                yield value
        elif isinstance(value, tuple | list) and value and not isinstance(value[0], int | float):
            yield from tensors_in(value)


def _is_odd(x: Tensor) -> bool:
    return x.is_nested or is_symbolic(x) or is_functional(x)


class Follower:
    def __init__(self) -> None:
        self.log = Log()
        self.trails = Trails()
        self.copies: WeakKeyDictionary[UntypedStorage, _Copy] = WeakKeyDictionary()
        self._denial: Event | None = None

    def returned(self, called: Called, result: Any) -> None:
        for x in tensors_in([result]):
            if called.role is Role.MAY_COPY:
                self._look_for_copy(called, x)
            if not is_plain(x):
                operands = () if called.role is Role.OWN_ORDER else called.operands()
                self.trails.note(called.op, x, operands)
        for x in called.written() if self.copies else ():
            self._wrote(called, x)

    def restrided(self, op: str, x: Tensor, before: Trail[Step]) -> None:
        self.trails.keep(x, before.viewed(step_here(op), layout_of(x)))

    def raised(self, called: Called, error: RuntimeError) -> None:
        """The view may be one that another op takes within itself."""
        said = str(error).partition("\n")[0]
        rereading = _refused_rereading(called)
        if hasattr(error, _EXPLAINED) or not (rereading or _CANNOT_MERGE in said):
            return
        x = next((x for x in called.operands() if rereading or not x.is_contiguous()), None)
        shape = None if x is None or rereading else _asked_for(called, x)
        event = self._event(self.log.refusals, called.op, x, rereading or shape)
        event.error, event.within = event.error or said, package_within(event.step)
        if event.within and event.operand and x is not None and not event.count:
            event.operand = event.operand._replace(call=Spelt(_users_name(x)))
        setattr(error, _EXPLAINED, event)
        # Trails follow strides, so they cannot tell where an odd offset or size came from.
        if x is None or "stride" not in said or is_plain(x):
            event.add([])
        else:
            event.add(self.trails.of(x).in_the_way_of(shape or (x.numel(),)))

    def denied(self, x: Tensor) -> None:
        """`is_contiguous` has said no, which may be about to fail an assertion."""
        operand = Operand(Spelt(), layout_of(x), _dtype(x.dtype), None)
        self._denial = Event(step_here("is_contiguous"), operand)
        self._denial.add(self.trails.of(x).in_the_way_of((x.numel(),)))

    def behind(self, error: BaseException | None) -> Event | None:
        """The refused view or the failed check that the error is, or was raised from."""
        *_, (frame, line) = (None, 0), *walk_tb(error.__traceback__ if error else None)
        check, raised = self._denial, Place(frame.f_code.co_filename if frame else "", line)
        if check and check.operand and is_checked_at(check.step.place, raised):
            call = Spelt.of(next(iter(written_at(check.step.place, check.step.op)), None))
            check.operand, self.log.checks = check.operand._replace(call=call), [check]
            return check
        while error and not hasattr(error, _EXPLAINED):
            error = error.__cause__
        return getattr(error, _EXPLAINED, None)

    def _look_for_copy(self, called: Called, result: Tensor) -> None:
        x = next(called.operands(), result)
        if x is result or not x.numel() or x.untyped_storage() is result.untyped_storage():
            return
        wanted = None if called.op == "contiguous" else tuple(result.shape)
        event = self._event(self.log.copies, called.op, x, wanted)
        if result.is_contiguous():
            event.add(self.trails.of(x).in_the_way_of(wanted or (x.numel(),)), result.nbytes)
        else:  # it was asked for another memory format
            event.add([event.step], result.nbytes)
        self.copies[result.untyped_storage()] = _Copy(event, ref(x.untyped_storage()), Counter())

    def _wrote(self, called: Called, x: Tensor) -> None:
        """A write is lost only if the original is still there, and it is not copied back."""
        storage = x.untyped_storage()
        copy = self.copies.get(storage)
        if copy and isinstance(x, torch.nn.Parameter):  # it has become an original itself
            del self.copies[storage]
        elif copy and copy.original() is not None:
            event = self._event(self.log.lost_writes, called.op)
            event.copy = event.copy or copy.event
            event.add([*copy.event.blamed.values()][:1])
            copy.writes[event] += 1
        for source in called.operands() if self.log.lost_writes else ():
            if (back := self.copies.get(source.untyped_storage())) and back.original() is storage:
                while back.writes:
                    event, count = back.writes.popitem()
                    event.count -= count

    def _event(
        self,
        events: dict[Place, Event],
        op: str,
        x: Tensor | None = None,
        wanted: Shape | Rereading | None = None,
    ) -> Event:
        step = step_here(op)
        if step.place not in events:
            events[step.place] = Event(step, None if x is None else _described(x, op, wanted))
        return events[step.place]


def _described(x: Tensor, op: str, wanted: Shape | Rereading | None) -> Operand:
    call = spelt_in(users_frame(), op)
    return Operand(
        call if op == "view" else Spelt(call.operand), whole_layout(x), _dtype(x.dtype), wanted
    )


def _users_name(x: Tensor) -> str:
    """Of a variable, a module's tensor, or the gradient of either."""
    for name, value in users_variables():
        is_module = isinstance(value, torch.nn.Module)
        held = [*value.named_parameters(), *value.named_buffers()] if is_module else []
        for path, y in {name: value, **{f"{name}.{key}": y for key, y in held}}.items():
            if y is x or (isinstance(y, Tensor) and y.is_leaf and y.grad is x):
                return re.sub(r"\.(\d+)", r"[\1]", path) + ".grad" * (y is not x)
    return ""


def _dtype(dtype: torch.dtype) -> DType:
    """An explanation reads only its name and size."""
    return replace(float32, name=str(dtype).removeprefix("torch."), itemsize=dtype.itemsize)


def _refused_rereading(called: Called) -> Rereading | None:
    """A `view(dtype)` or `view_as_complex` that the operand's layout does not allow."""
    if (x := next(called.operands(), None)) is None:
        return None
    new = (*called.args, *called.kwargs.values())[-1]
    if called.op == "view_as_complex" and x.dtype in _HALVES:
        rereading = Rereading(_dtype(x.dtype), None)
    elif called.op == "view" and isinstance(new, torch.dtype) and new.itemsize != x.element_size():
        rereading = Rereading(_dtype(x.dtype), _dtype(new))
    else:
        return None
    return rereading if rereading.obstacles(whole_layout(x)) else None


def _asked_for(called: Called, x: Tensor) -> Shape | None:
    if called.op not in ("view", "view_as"):
        return None
    _, first, *rest = *called.args, *called.kwargs.values()
    sizes = first if isinstance(first, tuple | list) else (first, *rest)
    with suppress(RuntimeError, TypeError):
        shape = first.shape if called.op == "view_as" else sizes
        return infer_shape(tuple(map(int, shape)), x.numel())
    return None
