"""Run eager as a compiler might have: with other rounding, and other stale memory."""

from collections.abc import MutableSet
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from stridecheck.conformance.calls.running.steady import Steady, computes, outputs_of
from stridecheck.conformance.replay.journal import is_plain
from stridecheck.conformance.replay.watching import EVERYTHING
from stridecheck.conformance.rounding.noise import nudge_numbered
from stridecheck.conformance.rounding.tensors import coarsest, is_inexact, rounds
from stridecheck.conformance.torch_internals.trees import tensors_in, tree_map_only


class Nudging(Steady):  # type: ignore[no-untyped-call]
    """It also follows where chance has a say, and adds those storages to `random`."""

    def __init__(self, seed: int, random: MutableSet[Any]) -> None:
        super().__init__()
        self._nudge, self._random = nudge_numbered(seed), random

    def spoil(self, x: Tensor) -> Tensor:
        """So far from what eager found there that any value is excused."""
        if x.dtype is torch.bool:
            return x.logical_not_()
        return x.fill_(torch.nan if is_inexact(x) else torch.iinfo(x.dtype).max)

    def run(self, op: Any, args: Any, kwargs: Any, plain: bool) -> Any:
        operands = tensors_in(args, kwargs)
        if not (computes(op) and all(map(is_plain, operands))):
            return super().run(op, args, kwargs, plain)
        state, copies = torch.get_rng_state(), tree_map_only(Tensor, torch.clone, (args, kwargs))
        result = op(*args, **kwargs)
        outputs = [*filter(is_plain, outputs_of(op, result, args, kwargs))]
        drew = not torch.equal(state, torch.get_rng_state())
        if drew or any(x.untyped_storage() in self._random for x in operands):
            self._random |= {y.untyped_storage() for y in outputs} or {EVERYTHING}
        elif (floats := [*filter(rounds, outputs)]) and not _are_whole(floats, copies):
            args, kwargs = tree_map_only(Tensor, self._operand, copies)
            held = torch.cat([*map(_real, tensors_in(torch.zeros(1), args, kwargs))])
            with suppress(RuntimeError):  # it may take no wider operands
                others = outputs_of(op, op(*args, **kwargs), args, kwargs)
                # A tie among elements that were only moved, or are whole, is not of rounding.
                if not all(torch.isin(_real(y), held).all() for y in others if rounds(y)):
                    for y, other in zip(outputs, others):
                        y.copy_(self._nudged(other.to(y.dtype)))
        return result

    def _operand(self, x: Tensor) -> Tensor:
        """Every other run is in float64, which shows how far eager's own long sums drift."""
        wide = torch.double if rounds(x) and self._nudge.seed % 2 else x.dtype
        return self._nudged(x).to(torch.promote_types(x.dtype, wide))

    def _nudged(self, x: Tensor) -> Tensor:
        return self._nudge(x) if rounds(x) and x.numel() else x


def _real(x: Tensor) -> Tensor:
    return x.flatten().to(torch.cdouble).real


def _are_whole(results: list[Tensor], operands: Any) -> bool:
    most = 1 / coarsest(y.dtype for y in results).eps
    every = (x for x in (*results, *tensors_in(operands)) if rounds(x))
    return all(not x.is_complex() and ((x == x.round()) & (x.abs() < most)).all() for x in every)
