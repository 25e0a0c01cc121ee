"""The tensor ops of the installed torch. A case can name these, and nothing else."""

from collections.abc import Iterator
from inspect import isbuiltin
from operator import attrgetter

import torch

from stridecheck.conformance.torch_internals.ops import aten_schemas
from stridecheck.reference_impl.registry import ATEN, BACKWARD, OPS, Form, forms_of

# For each module, the prefix that its functions have in ATen.
_MODULES = {
    "": "",
    "nn.functional.": "",
    "linalg.": "linalg_",
    "fft.": "fft_",
    "special.": "special_",
}
_ONLY_IN_PYTHON = ("new_tensor", "upsample", "upsample_bilinear", "upsample_nearest")
_NOT_OF_ELEMENTS = ("pin_memory", "_pin_memory", "record_stream", "set_data")


def tensor_ops() -> dict[str, tuple[Form, ...]]:
    """Those that have no rule."""
    overloads = list(_aten_overloads())
    kernels = {name for name, _ in overloads}
    names = kernels.union(torch.functional.__all__, _ONLY_IN_PYTHON)
    layers = torch.overrides.get_overridable_functions()[torch.nn.functional]
    functions = {
        *(ATEN + name for name in kernels),
        *(f"{ATEN}{name}.{overload}" for name, overload in overloads),
        *(f"nn.functional.{layer.__name__}" for layer in layers),
        *(path for module, prefix in _MODULES.items() for path in _paths(module, prefix, names)),
        *BACKWARD[1:],
    }
    methods = {name for name in (*names, "backward") if callable(getattr(torch.Tensor, name, None))}
    has = {Form.FUNCTION: functions, Form.METHOD: methods, Form.ATTRIBUTE: {"grad", "data"}}
    return {
        op: tuple(form for form in forms_of(op) if op in has[form])
        for op in sorted(set().union(*has.values()) - OPS.keys())
    }


def _aten_overloads() -> Iterator[tuple[str, str]]:
    """Those that make or write a tensor, or answer yes or no of one. One that needs text and no
    tensor, such as a file's name, is no tensor op."""
    for name, overload, schema in aten_schemas():
        if name in _NOT_OF_ELEMENTS or name.startswith("__"):
            continue
        takes = [str(argument.type) for argument in schema.arguments if not argument.is_out]
        gives = [str(result.type) for result in schema.returns]
        writes = any(a.alias_info and a.alias_info.is_write for a in schema.arguments)
        of_tensors = "Tensor" in "".join(takes)
        makes = writes or "Tensor" in "".join(gives) or (of_tensors and gives == ["bool"])
        if makes and (of_tensors or "str" not in takes):
            yield name, overload


def _paths(module: str, prefix: str, names: set[str]) -> Iterator[str]:
    home = attrgetter(module[:-1])(torch) if module else torch
    for name, function in vars(home).items():
        renamed = isbuiltin(function) and function.__name__ in names  # as `logsigmoid` is
        if renamed or (prefix + name in names and callable(function)):
            yield module + name
