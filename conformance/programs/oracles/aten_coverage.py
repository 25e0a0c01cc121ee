"""Check the reference's claim to completeness against the installed torch's op schemas."""

from typing import Any, Literal, NamedTuple

import torch

from stridecheck.conformance.torch_internals.ops import aten_schemas
from stridecheck.reference_impl.aten import MODELLED_BY, NOT_MODELLED

__all__ = ["Row", "aliasing_ops"]


class Row(NamedTuple):
    aten: str
    effect: Literal["alias", "inplace_view"]
    status: Literal["modelled", "not modelled", "new"]
    detail: str  # the op that models it, or the reason that none does


def aliasing_ops() -> list[Row]:
    """A row for each ATen op that returns an alias or is tagged `inplace_view`, by name."""
    rows = set()
    for name, overload, schema in aten_schemas():
        op = getattr(getattr(torch.ops.aten, name), overload)
        if torch.Tag.inplace_view in op.tags:
            rows.add(_row(name, "inplace_view"))
        elif any(map(_is_view, schema.returns)):
            rows.add(_row(name, "alias"))
    return sorted(rows)


def _is_view(result: Any) -> bool:
    """An op that writes in place also returns an alias, but a written one."""
    return result.alias_info is not None and not result.alias_info.is_write


def _row(name: str, effect: Literal["alias", "inplace_view"]) -> Row:
    if name in MODELLED_BY:
        return Row(name, effect, "modelled", MODELLED_BY[name])
    if name in NOT_MODELLED:
        return Row(name, effect, "not modelled", NOT_MODELLED[name])
    return Row(name, effect, "new", "this version of stridecheck does not know it")
