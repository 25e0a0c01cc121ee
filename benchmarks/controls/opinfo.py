"""PyTorch's own OpInfo inputs, each as a program of one step. Importing them needs `expecttest`."""

from collections.abc import Collection, Iterator
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db

from stridecheck.reference_impl.constants import CONSTANTS
from stridecheck.reference_impl.dtypes import DTYPES, Kind
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.program.trace import Traced
from stridecheck.reference_impl.registry import OPS, Form
from stridecheck.strategies.choices import Choices
from stridecheck.strategies.draft import Draft, Undefined
from stridecheck.strategies.generate import concluded
from stridecheck.strategies.vocabulary import Vocabulary

_MOST_ELEMENTS = 16_000
_IRRELEVANT = ("device", "requires_grad")


class _OutOfScope(Exception):
    pass


def infos(op: str) -> list[Any]:
    """An in-place op is tested with the inputs of the op that it is a variant of."""
    names = (op, op.removesuffix("_"), f"__{op}__")
    return [info for info in op_db if info.name in names]


def programs(ops: Collection[str], vocabulary: Vocabulary) -> Iterator[Traced | None]:
    """None stands for an input that cannot be written as a program."""
    for op in ops:
        for info in infos(op):
            for sample in _samples(info):
                try:
                    yield _program(op, sample, vocabulary)
                except (_OutOfScope, Undefined, BadInput):
                    yield None


def _samples(info: Any) -> Iterator[Any]:
    """Each sample of each dtype, as it is and made non-contiguous, and the error inputs."""
    torch.manual_seed(0)
    for dtype in [getattr(torch, name) for name in DTYPES]:
        for sample in info.sample_inputs("cpu", dtype) if info.supports_dtype(dtype, "cpu") else ():
            yield sample
            yield sample.noncontiguous()
    if info.error_inputs_func:
        yield from (error.sample_input for error in info.error_inputs("cpu"))


def _program(op: str, sample: Any, vocabulary: Vocabulary) -> Traced:
    draft = Draft(Choices(lambda n: 0), vocabulary)
    made: dict[int, Any] = {}

    def convert(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            if id(value) not in made:
                made[id(value)] = _input(draft, value)
            return made[id(value)]
        if isinstance(value, tuple | list):
            return (list if isinstance(value, list) else tuple)(map(convert, value))
        if isinstance(value, torch.dtype | torch.memory_format):
            return _constant(value)
        if value is None or value is ... or type(value) in (bool, int, float, complex, slice):
            return value
        raise _OutOfScope

    args, kwargs = sample.args, sample.kwargs
    if op == "to":  # of (device, dtype, non_blocking, copy), the reference has dtype and copy
        args, kwargs = [a for a in args if type(a) is torch.dtype], kwargs | {"copy": args[-1]}
    args = convert([sample.input, *args])
    kwargs = {key: convert(v) for key, v in kwargs.items() if key not in _IRRELEVANT}
    forms = OPS[op].forms
    draft.add(draft.step(op, Form.FUNCTION if Form.FUNCTION in forms else forms[0], args, kwargs))
    return concluded(draft)


def _constant(value: Any) -> Any:
    name = str(value).removeprefix("torch.")
    if name not in CONSTANTS:
        raise _OutOfScope
    return CONSTANTS[name]


def _input(draft: Draft, x: torch.Tensor) -> Any:
    """Integers are kept, as they may be indices. Random floats give way to exact ones."""
    if x.layout != torch.strided:
        raise _OutOfScope
    dtype = _constant(x.dtype)
    layout = Layout(tuple(x.shape), x.stride(), int(x.storage_offset()))
    if max(layout.extent, layout.numel) > _MOST_ELEMENTS:
        raise _OutOfScope
    if dtype.kind >= Kind.FLOAT:
        return draft.input(layout, dtype)
    return draft.literal(x.as_strided((layout.extent,), (1,), 0).tolist(), layout, dtype)
