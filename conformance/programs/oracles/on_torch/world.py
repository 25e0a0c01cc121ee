"""Torch's tensors and storages, under the numbers that questions give them."""

import ctypes
from typing import Any

import torch
from torch import Tensor

from stridecheck.conformance.programs.oracles.messages import Placed, Question
from stridecheck.conformance.torch_internals.tensors import set_conj, set_neg
from stridecheck.reference_impl.layout import Layout


class World:
    def __init__(self) -> None:
        self.tensors: dict[int, Tensor] = {}
        self.storages: dict[int, torch.UntypedStorage] = {}

    def scope(self, question: Question) -> dict[str, Any]:
        """The question's values go in behind autograd's back: only the graph lasts here."""
        for number, data in question.memory.items():
            if number not in self.storages:
                self.storages[number] = torch.UntypedStorage(0, device="cpu")  # type: ignore[no-untyped-call]
            if (storage := self.storages[number]).nbytes() < len(data):
                storage.resize_(len(data))
            ctypes.memmove(storage.data_ptr(), data, len(data))
        operands = question.operands.items()
        return {name: self._tensor(x) if type(x) is Placed else x for name, x in operands}

    def _tensor(self, placed: Placed) -> Tensor:
        if placed.number not in self.tensors:
            storage = self.storages[placed.storage]
            self.tensors[placed.number] = over(storage, placed.layout, placed.dtype, placed.bits)
        return self.tensors[placed.number]


def over(
    storage: torch.UntypedStorage, layout: Layout, dtype: str, bits: tuple[bool, bool]
) -> Tensor:
    x = torch.empty(0, dtype=getattr(torch, dtype), device="cpu")
    x.set_(storage, layout.offset, layout.sizes, layout.strides)
    set_conj(x, bits[0])
    set_neg(x, bits[1])
    return x


def contents(storage: torch.UntypedStorage) -> bytes:
    return ctypes.string_at(storage.data_ptr(), storage.nbytes())
