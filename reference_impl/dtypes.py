"""Element types, and how each turns into bytes and back."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Any


class Kind(IntEnum):
    BOOL = 0
    INT = 1
    FLOAT = 2
    COMPLEX = 3


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    name: str
    kind: Kind
    itemsize: int
    code: str  # the struct code of an element, or of each half of a complex one

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)

    @cached_property
    def is_integral(self) -> bool:
        return self.kind <= Kind.INT

    @cached_property
    def is_floating_point(self) -> bool:
        return self.kind is Kind.FLOAT

    @cached_property
    def is_complex(self) -> bool:
        return self.kind is Kind.COMPLEX

    def encode(self, values: Sequence[Any]) -> bytes:
        """Pack values that are in range. A float that falls between two codes is not exact."""
        if self.is_complex:
            parts = [0.0] * (2 * len(values))
            parts[::2], parts[1::2] = [z.real for z in values], [z.imag for z in values]
            values = parts
        packed = _format(len(values), self.code).pack(*values)
        if self is bfloat16:  # the upper half of a float32
            return memoryview(packed).cast("H")[1::2].tobytes()
        return packed

    def decode(self, data: bytes | bytearray) -> Sequence[Any]:
        """Unpack every whole element. A bool byte other than 0 or 1 gives None."""
        count = len(data) // self.itemsize
        if self is bool_:
            return [byte == 1 if byte < 2 else None for byte in data]
        if self.is_complex:
            parts = _format(2 * count, self.code).unpack_from(data)
            return list(map(complex, parts[::2], parts[1::2]))
        if self is bfloat16:
            halves = _format(count, "H").unpack_from(data)
            data = _format(count, "I").pack(*[half << 16 for half in halves])
        return _format(count, self.code).unpack_from(data)


@lru_cache(maxsize=2048)
def _format(count: int, code: str) -> struct.Struct:
    return struct.Struct(f"={count}{code}")


bool_ = DType("bool", Kind.BOOL, 1, "?")
uint8 = DType("uint8", Kind.INT, 1, "B")
int8 = DType("int8", Kind.INT, 1, "b")
int16 = DType("int16", Kind.INT, 2, "h")
int32 = DType("int32", Kind.INT, 4, "i")
int64 = DType("int64", Kind.INT, 8, "q")
float16 = DType("float16", Kind.FLOAT, 2, "e")
bfloat16 = DType("bfloat16", Kind.FLOAT, 2, "f")
float32 = DType("float32", Kind.FLOAT, 4, "f")
float64 = DType("float64", Kind.FLOAT, 8, "d")
complex64 = DType("complex64", Kind.COMPLEX, 8, "f")
complex128 = DType("complex128", Kind.COMPLEX, 16, "d")

# Plainest first: generation and reduction both lean toward the front.
DTYPES = {
    dtype.name: dtype
    for dtype in (
        *(int64, float32, bool_, int32, float64, complex64),
        *(int16, int8, uint8, float16, bfloat16, complex128),
    )
}


def _named(name: str) -> DType:
    return DTYPES[name]
