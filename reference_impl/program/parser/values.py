"""What an expression can stand for while a case is read, and arithmetic on the plain ones."""

import ast
import math
import operator
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Signature
from typing import Any

from stridecheck.reference_impl.errors import BadInput, NoValues
from stridecheck.reference_impl.limits import MAX_INTEGER_BITS, MAX_STEPS
from stridecheck.reference_impl.program.dry_run import UNCOMPUTED
from stridecheck.reference_impl.program.validate import check_integer
from stridecheck.reference_impl.strided import Tensor

Names = ChainMap[str, Any]

NEVER_MADE: Any = object()  # the value of a step that raised, or comes after one that did


@dataclass(eq=False)
class Var:
    """A result of a step, or a parameter. It is named when the program is put together."""

    key: str
    block: object
    value: Any
    hint: str | None = None

    @property
    def is_tensor(self) -> bool:
        return type(self.value) is Tensor or self.value is NEVER_MADE


@dataclass(frozen=True)
class Opaque:
    """A value that is not known, and so can only be printed."""

    what: str


TEXT = Opaque("text that is made of values")


class Ended(Exception):
    """The code needs a value that comes after a refusal, so Python would never get here."""


def beyond_a_case(what: str) -> BadInput:
    return BadInput(f"{what} is beyond what a case may hold")


@dataclass(frozen=True)
class Dotted:
    """Something imported or built in, by its full name."""

    path: str


@dataclass(frozen=True, eq=False)
class Method:
    receiver: Any
    name: str


@dataclass(frozen=True, eq=False)
class Function:
    node: ast.FunctionDef | ast.Lambda
    names: Names
    signature: Signature


def plain(value: Any) -> Any:
    """The answer of a check, in place of its variable."""
    if type(value) is not Var or value.is_tensor:
        return value
    if value.value is UNCOMPUTED:
        raise NoValues
    return value.value


def _length(count: int) -> None:
    if count > MAX_STEPS:
        raise BadInput(f"a computed sequence is past the limit of {MAX_STEPS:,} items")


def _multiply(left: Any, right: Any) -> Any:
    for items, times in ((left, right), (right, left)):
        if isinstance(items, tuple | list | str) and isinstance(times, int):
            _length(len(items) * times)
    return left * right


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and abs(base) > 1:
        exponent = min(exponent, MAX_INTEGER_BITS + 1)  # already enough to be refused
    return base**exponent


def _remainder(left: Any, right: Any) -> Any:
    return TEXT if isinstance(left, str) else left % right


def _range(*bounds: int) -> list[int]:
    _length(len(range(*bounds)))
    return list(range(*bounds))


def _product(factors: Any) -> Any:
    product = 1
    for factor in factors:
        product = compute(_multiply, product, factor)
    return product


ARITHMETIC: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _remainder,
    ast.Pow: _power,
    ast.LShift: lambda value, bits: value << min(bits, MAX_INTEGER_BITS + 1),
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (abs, all, any, bool, complex, float, int, len, list, slice, tuple)},
    "min": min,
    "max": max,
    "range": _range,
    "round": lambda number, digits=None: round(float(number), digits),
    "sum": lambda numbers: sum(numbers),
    "enumerate": lambda items, start=0: list(enumerate(items, start)),
    "zip": lambda *columns: list(zip(*columns)),
    "reversed": lambda items: list(reversed(items)),
    "math.sqrt": math.sqrt,
    "math.ceil": math.ceil,
    "math.floor": math.floor,
    "math.prod": _product,
    "torch.Size": tuple,
}

NUMBERS = {
    f"{module}.{name}": getattr(math, name)
    for module in ("math", "torch")
    for name in ("inf", "nan", "pi", "e")
}


def compute(function: Callable[..., Any], *args: Any) -> Any:
    """Apply one of our own functions to plain values, and keep the result small."""
    try:
        result = function(*args)
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise BadInput(f"Python would raise {type(error).__name__} here: {error}") from None
    if type(result) is int:
        check_integer(result)
    elif function is operator.add and isinstance(result, tuple | list | str):
        _length(len(result))
    return result
