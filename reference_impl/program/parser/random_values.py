"""Exact, distinct, shuffled values in place of random ones."""

from collections.abc import Iterable
from itertools import cycle, islice
from math import isqrt
from random import Random
from typing import Any

from stridecheck.reference_impl.dtypes import Kind, float64, int64
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.parser.tape import Tape
from stridecheck.reference_impl.program.parser.values import Var
from stridecheck.reference_impl.registry import Form
from stridecheck.reference_impl.strided import Tensor

RANDOM = ("randn", "rand", "randint", "randn_like", "rand_like", "randint_like", "randperm")
SHUFFLES = 3
_LONGEST_LIST = 4093  # a prime, so that where a list is repeated no row is like the next


class RandomValues:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self.next_value = 1

    def make(self, name: str, args: list[Any], kwargs: dict[str, Any], source: str) -> Any:
        """A tensor laid out as `torch.<name>` would lay it out."""
        like = name.endswith("_like")
        span = None
        if name.startswith(("randint", "randperm")):
            span, args = _span(args * (1 + (name == "randperm")), kwargs, like)
            if not like:
                kwargs.setdefault("dtype", int64)
        x = self._tape.add("zeros_like" if like else "zeros", Form.FUNCTION, args, kwargs)
        if type(x) is Var:
            self._tape.block.entries[-1].random_source = source
        if type(x) is Var and type(x.value) is Tensor and x.value.numel():
            if self._tape.sketching:
                x.value.storage.forget()
            else:
                self.fill(x, span, centred=name.startswith("randn"))
        return x

    def fill(self, x: Var, span: range | None = None, centred: bool = False) -> None:
        dtype, shape = x.value.dtype, x.value.shape
        parts = 2 if dtype.kind is Kind.COMPLEX else 1
        count = x.value.numel() * parts
        scale = None
        if span is None and self._tape.draw.fractions and not dtype.is_integral:
            most = _largest_exact(x.value)
            reach = min(count // (1 + centred) + 1, most)
            span = range(-reach if centred else 1, most + 1)
            scale = 2.0 ** (centred - reach.bit_length())
        if span is None:
            most = _largest_exact(x.value)
            first = self.next_value if self.next_value + count <= most else 1
            self.next_value = first + count
            span = range(2) if dtype.kind is Kind.BOOL else range(first, most + 1)
        else:
            self.next_value += 1  # so that the next tensor is shuffled differently
        self._tape.has_random_values = True
        add = self._tape.add
        values = self._shuffled(span, count, {"dtype": float64} if parts == 2 else {})
        if parts == 2:
            pairs = add("view", Form.METHOD, (values, (*shape, 2)))
            values = add("view_as_complex", Form.FUNCTION, (pairs,))
        elif len(shape) != 1:
            values = add("view", Form.METHOD, (values, shape))
        self._write("copy_", x, values)
        if scale:
            self._write("mul_", x, scale)

    def _write(self, op: str, x: Var, operand: Any) -> None:
        self._tape.add(op, Form.METHOD, (x, operand))
        self._tape.drop_last_result()

    def _shuffled(self, span: range, count: int, named: dict[str, Any]) -> Any:
        """`count` of the first numbers of `span`, in one dimension."""
        add = self._tape.add

        def listed(numbers: Iterable[int]) -> Any:
            pair, second = divmod(
                self._tape.draw.shuffle, 2
            )  # the second shuffle reverses the first
            random = Random(f"{pair}/{self.next_value}").random
            order = sorted(numbers, key=lambda _: random(), reverse=bool(second))
            return add("tensor", Form.FUNCTION, (order,), named)

        width = isqrt(count) + 1
        if count <= _LONGEST_LIST:
            return listed(islice(cycle(span[:count]), count))
        if len(span[: width * width]) == width * width:  # shuffle the rows and columns of a square
            rows = add("view", Form.METHOD, (listed(span[: width * width : width]), (width, 1)))
            values = add(
                "view", Form.METHOD, (add("add", Form.METHOD, (rows, listed(range(width)))), -1)
            )
        else:  # too few to be distinct
            values = listed(islice(cycle(span[:_LONGEST_LIST]), _LONGEST_LIST))
            values = add("repeat", Form.METHOD, (values, -(-count // _LONGEST_LIST)))
        return add("getitem", Form.OPERATOR, (values, slice(count)))


def _largest_exact(x: Tensor) -> int:
    """Up to here, the dtype holds every whole number."""
    if x.dtype.kind is Kind.INT:
        return int(2 ** (8 * x.dtype.itemsize - 1) - 1)
    return {"bfloat16": 2**8, "float16": 2**11}.get(x.dtype.name, 2**24)


def _span(args: list[Any], kwargs: dict[str, Any], like: bool) -> tuple[range, list[Any]]:
    """The range of randint's values, and its other arguments."""
    if like:
        rest, bounds = args[:1], args[1:]
    elif "size" in kwargs:
        rest, bounds = [kwargs.pop("size")], args
    else:
        rest, bounds = args[-1:], args[:-1]
    bounds = [*bounds, *(kwargs.pop(key) for key in ("low", "high") if key in kwargs)]
    if len(bounds) not in (1, 2) or {*map(type, bounds)} != {int} or not range(*bounds):
        raise BadInput("randint takes whole numbers low and high, with low below high, and a size")
    return range(*bounds), rest
