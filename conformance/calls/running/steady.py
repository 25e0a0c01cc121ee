"""Make a call repeatable whatever the layout. Repro scripts copy this class."""

from functools import lru_cache
from typing import Any

import torch

from stridecheck.conformance.calls.devices import random_state
from stridecheck.conformance.tensors import as_integers, is_strided
from stridecheck.conformance.torch_internals.modes import TorchDispatchMode
from stridecheck.conformance.torch_internals.ops import (
    OpOverload,
    keys_below_modes,
    schema_of,
    with_lazy_bits,
)
from stridecheck.conformance.torch_internals.trees import tensors_in, tree_leaves, tree_map_only

_ABOUT_LAYOUT = ("empty", "as_strided", "set_", "resize", "_new_zeros", "_alias")


def generator_of(*operands: Any) -> tuple[Any, Any]:
    """What reads the state of the one that an op would draw from, and what writes it."""
    for given in (x for x in tree_leaves(operands) if isinstance(x, torch.Generator)):
        return given.get_state, given.set_state
    return random_state(min(tensors_in(operands), key=lambda x: x.is_cpu).device)


@lru_cache(maxsize=4096)
def computes(op: Any) -> bool:
    if not isinstance(op, OpOverload) or op.is_view or torch.Tag.inplace_view in op.tags:
        return False
    return not any(word in op.__name__ for word in _ABOUT_LAYOUT)


def outputs_of(op: Any, result: Any, args: Any, kwargs: Any) -> list[torch.Tensor]:
    """The tensors that an op returned, and those that it wrote to."""
    specs = schema_of(op).arguments
    given = {spec.name: value for spec, value in zip(specs, args)} | kwargs
    written = [given.get(s.name) for s in specs if s.alias_info and s.alias_info.is_write]
    return tensors_in(result, written)


class Steady(TorchDispatchMode):
    """Random ops draw in the order of the indices, and not of memory. New tensors are filled."""

    supports_higher_order_operators = True
    UNFILLED = (
        *("empty", "empty_like", "empty_strided", "empty_permuted"),
        *("new_empty", "new_empty_strided"),
    )

    def __init__(self, fill: int = 1) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.fill = fill
        self.drew = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or Dynamo would be imported, which takes seconds

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # or a compiled function would run uncompiled

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return with_lazy_bits(lambda: self.run(op, args, kwargs or {}, plain=not types))

    def run(self, op: Any, args: Any, kwargs: Any, plain: bool) -> Any:
        if not plain or not isinstance(op, OpOverload):
            return op(*args, **kwargs)
        if op.namespace != "aten" or torch.Tag.nondeterministic_seeded in op.tags:
            tensors = tensors_in(args, kwargs)
            if tensors and op.namespace not in ("aten", "prim", "profiler"):
                with self:  # which stays on in a custom op's kernel
                    return op.redispatch(keys_below_modes(tensors), *args, **kwargs)
            if op.namespace == "aten" and not all(map(self.is_packed, tensors)):
                return self.draw(op, args, kwargs)
        result, name = op(*args, **kwargs), op.overloadpacket.__name__
        if name in self.UNFILLED and is_strided(result) and result.numel():
            self.spoil(result)
        return result

    def spoil(self, x: torch.Tensor) -> torch.Tensor:
        """An integer may be used as an index, so it gets 0 or 1."""
        y = x.view(torch.uint8) if x.element_size() == 1 else as_integers(x)
        y.fill_(
            (torch.nan, 101)[self.fill] if y.is_floating_point() or y.is_complex() else self.fill
        )
        return x

    def draw(self, op: Any, args: Any, kwargs: Any) -> Any:
        """The op's own result, with the values that it draws for packed operands."""
        get_state, set_state = generator_of(args, kwargs)
        packed_args, packed_kwargs = tree_map_only(torch.Tensor, self.packed, (args, kwargs))
        before, drawn, after = get_state(), op(*packed_args, **packed_kwargs), get_state()
        result = op(*args, **kwargs)
        if not torch.equal(before, after):
            self.drew = True
            set_state(after)
            right = outputs_of(op, drawn, packed_args, packed_kwargs)
            for mine, theirs in zip(outputs_of(op, result, args, kwargs), right):
                mine.copy_(theirs)
        return result

    def is_packed(self, x: torch.Tensor) -> bool:
        """On a GPU, an operand's alignment decides which element gets which number."""
        return not is_strided(x) or (x.is_contiguous() and not (x.is_conj() or x.storage_offset()))

    def packed(self, x: torch.Tensor) -> torch.Tensor:
        return x.clone(memory_format=torch.contiguous_format) if is_strided(x) else x
