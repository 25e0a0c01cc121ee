"""A tensor laid out as a random one is, with fixed values that are exact and shuffled."""

import ast
from random import Random
from typing import Any

from stridecheck.reference_impl.dtypes import int64
from stridecheck.reference_impl.program.parser.tape import Tape
from stridecheck.reference_impl.program.parser.values import compute
from stridecheck.reference_impl.registry import Form

RANDOM = ("randn", "rand", "randint", "randn_like", "rand_like", "randint_like", "randperm")
# After so many, the values repeat. Each is prime, so that no row is like the next.
_PERIODS, _PERIOD = {"bfloat16": 127, "float16": 1021}, 4093


def drawn(tape: Tape, name: str, args: list[Any], kwargs: dict[str, Any], call: ast.AST) -> Any:
    is_like, span = name.endswith("_like"), range(0)
    if name.startswith(("randint", "randperm")):
        args = [*args, kwargs.pop("size")] if "size" in kwargs else args * (1 + ("perm" in name))
        bounds, args = (args[1:], args[:1]) if is_like else (args[:-1], args[-1:])
        span, kwargs = compute(range, *bounds), kwargs if is_like else {"dtype": int64} | kwargs
    x = tape.add("zeros_like" if is_like else "zeros", Form.FUNCTION, args, kwargs)
    tape.block.entries[-1].random_source = ast.unparse(call)
    if tape.sketching and not tape.end:
        x.value.storage.forget()
    elif not tape.end and (count := x.value.numel()):
        tape.has_random_values = True
        length = min(count, _PERIODS.get(x.value.dtype.name, _PERIOD))
        first, unit = -(length // 2) if "randn" in name else 1, 2.0 ** -length.bit_length()
        values: list[Any] = [*span[:length]] or [(first + at) * unit for at in range(length)]
        Random(f"{tape.shuffle // 2}/{len(tape.variables)}").shuffle(values)
        values = values[::-1] if tape.shuffle % 2 else values
        if x.value.dtype.is_complex:
            values = [*map(complex, values, values[::-1])]
        made = tape.add("tensor", Form.FUNCTION, [values], {"dtype": x.value.dtype})
        if len(values) < count:
            made = tape.add("repeat", Form.METHOD, (made, count // len(values) + 1))
            made = tape.add("getitem", Form.OPERATOR, (made, slice(count)))
        tape.add("copy_", Form.METHOD, (x, tape.add("view", Form.METHOD, (made, x.value.shape))))
        tape.drop_last_result()
    return x
