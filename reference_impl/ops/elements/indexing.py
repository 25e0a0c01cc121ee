"""Reading and writing through a subscript."""

from typing import Any

from stridecheck.reference_impl.casting import Number, fit_lone_number, fit_number
from stridecheck.reference_impl.dtypes import DType, bool_
from stridecheck.reference_impl.errors import NoValues
from stridecheck.reference_impl.layout import reshape, views
from stridecheck.reference_impl.layout.pointwise import result_layout, stretched
from stridecheck.reference_impl.memory import allocate, known_elements
from stridecheck.reference_impl.ops.elements.copying import (
    copy_into,
    fill_from,
    refuse_overlap,
    resolved,
    write_back,
)
from stridecheck.reference_impl.ops.elements.elementwise import zero_dim
from stridecheck.reference_impl.ops.elements.races import Race
from stridecheck.reference_impl.ops.elements.subscripts import (
    Indices,
    Selection,
    check_items_after_masks,
    check_mask,
    is_mask,
    split,
)
from stridecheck.reference_impl.promotion import Operand
from stridecheck.reference_impl.registry import Family, Form, op
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change

_OUT_OF_RANGE = "an index tensor holds a position outside its dimension"


@op(Family.VIEW, Form.OPERATOR)
def getitem(x: Tensor, index: Any, /) -> Tensor:
    """Integers, slices, None and `...` give a view. Tensors, lists and bools give a copy, which is
    laid out like a pointwise result of the source and the indices."""
    check_items_after_masks(index)
    layout, indices = split(x.layout, index)
    view = x.with_layout(layout)
    if not indices:
        return view
    view = resolved(view)
    selection = Selection.of(view.layout, indices)

    def values() -> list[Any]:
        addresses = selection.addresses()
        if None in addresses:
            raise IndexError(_OUT_OF_RANGE)
        cells = view.storage.cells(x.dtype)
        return [cells[at] for at in addresses if at is not None]

    operands = [selection.rest, *[index.layout for index in selection.indices.values()]]
    return allocate(result_layout(selection.rest.sizes, operands), x.dtype, values)


def assign(x: Tensor, index: Any, value: Operand) -> None:
    source = value if isinstance(value, Tensor) else _assigned_number(value, x.dtype)
    if index is False:
        return
    check_items_after_masks(index)
    layout, indices = split(x.layout, None if index is True else index)
    view = x if layout == x.layout else x.with_layout(layout)
    if indices:
        target = resolved(view)
        _put(target, indices, resolved(_without_leading_ones(source)))
        write_back(view, target)
    elif source.shape == view.shape:
        copy_into(view, source)
    elif not source.shape:
        fill_from(view, source)
    else:
        source = _without_leading_ones(source)
        copy_into(view, source.with_layout(views.expand(source.layout, view.shape)))


def _assigned_number(value: Number, dtype: DType) -> Tensor:
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise Change.HUGE_INT_CLASS.raises(ValueError)(f"{value} does not fit in int64")
    return zero_dim(fit_lone_number(value, dtype), dtype)


def _without_leading_ones(x: Tensor) -> Tensor:
    shape = x.shape
    while shape and shape[0] == 1:
        shape = shape[1:]
    return x if shape == x.shape else x.with_layout(reshape.view(x.layout, shape))


def _put(x: Tensor, indices: Indices, source: Tensor) -> None:
    """Unlike other writes, this one accepts a broadcast destination and converts nothing."""
    dim, first = next(iter(indices.items()))
    if len(indices) == 1 and is_mask(first) and source.numel() == 1:
        _fill_masked(x, dim, first, source)
        return
    refuse_overlap(x, [source, *indices.values()], unless_full=False)
    selection = Selection.of(x.layout, indices)
    shape = selection.rest.sizes
    source = source.with_layout(views.expand(source.layout, shape))
    if source.dtype is not x.dtype:
        raise RuntimeError(f"index tensors cannot put {source.dtype.name} into {x.dtype.name}")
    try:
        values = source.elements()
        found = selection.addresses()
        addresses = [at for at in found if at is not None]
        if len(addresses) < len(found):
            x.storage.store(x.dtype, addresses, [None] * len(addresses))  # some may be written
            raise IndexError(_OUT_OF_RANGE)
        race = Race(x, addresses, values)
        race.check_steady(source, addresses)
        for index in selection.indices.values():
            race.check_steady(index.with_layout(stretched(index.layout, shape)), addresses)
    except NoValues:
        x.storage.forget()
    else:
        x.storage.store(x.dtype, addresses, values)


def _fill_masked(x: Tensor, dim: int, mask: Tensor, source: Tensor) -> None:
    """One mask and one value: the value is taken as a Python number, and so is converted."""
    check_mask(mask, x.shape, dim)
    if mask.dtype is not bool_:
        raise RuntimeError(
            f"a mask that is filled with one value must be bool, not {mask.dtype.name}"
        )
    layout = mask.layout
    for _ in range(dim + mask.ndim, x.ndim):
        layout = views.unsqueeze(layout, -1)
    refuse_overlap(x, [mask.with_layout(layout)], unless_full=True)
    mask = mask.with_layout(stretched(layout, x.shape))
    try:
        value = fit_number(known_elements(source)[0], x.dtype)
        chosen = known_elements(mask)
        every = x.layout.addresses()
        addresses = [at for at, is_chosen in zip(every, chosen) if is_chosen]
        values = [value] * len(addresses)
        Race(x, addresses, values).check_steady(mask, every)
    except NoValues:
        x.storage.forget()
    else:
        x.storage.store(x.dtype, addresses, values)
