"""`libdevice`, with CUDA's own rules for types, and with torch's functions for the values."""

import math
import re
from importlib import import_module
from typing import Any

import numpy as np
import torch

from stridecheck.conformance.calls.triton.internals import Builder, Handle, interpreter, tl

_SPECIAL = torch.special
_BY_NAME: dict[str, Any] = {
    **{name: getattr(_SPECIAL, f"bessel_{name}") for name in ("j0", "j1", "y0", "y1")},
    **dict.fromkeys(("rint", "llrint", "nearbyint"), torch.round),
    **dict.fromkeys(("round", "llround"), lambda x: x.trunc() + (2 * x.frac()).trunc()),
    **dict.fromkeys(("finitef", "isfinited"), torch.isfinite),
    **dict.fromkeys(("ldexp", "scalbn"), lambda x, n: x * 2 ** n.double()),
    "normcdf": _SPECIAL.ndtr,
    "normcdfinv": _SPECIAL.ndtri,
    "cyl_bessel_i0": _SPECIAL.i0,
    "cyl_bessel_i1": _SPECIAL.i1,
    "erfcinv": lambda x: -_SPECIAL.ndtri(x / 2) / 2**0.5,
    "rcp": torch.reciprocal,
    "divide": torch.div,
    "fma": lambda x, y, z: x * y + z,
    "exp10": lambda x: 10**x,
    "cbrt": lambda x: x.sign() * x.abs() ** (1 / 3),
    "sinpi": lambda x: torch.sin(math.pi * x),
    "cospi": lambda x: torch.cos(math.pi * x),
    "saturatef": lambda x: x.nan_to_num(0).clamp(0, 1),
    "fdim": lambda x, y: (x - y).clamp(min=0),
    "remainder": lambda x, y: x - y * torch.round(x / y),
    "tgamma": lambda x: x.lgamma().exp() * torch.where((x < 0) & (x.floor() % 2 == 1), -1, 1),
}
_ON_BITS: dict[str, Any] = {
    "popc": lambda x: np.vectorize(int.bit_count)(_unsigned(x)),
    "clz": lambda x: 8 * x.itemsize - np.vectorize(int.bit_length)(_unsigned(x)),
    "ffs": lambda x: np.vectorize(int.bit_length)(_unsigned(x & -x)),
    "nextafter": np.nextafter,
}
_ROUNDINGS = {"rn": np.rint, "rz": np.trunc, "rd": np.floor, "ru": np.ceil}


def install() -> None:
    """The portable module has only stubs, which the compiler replaces with a back end's."""
    cuda = tl.extra.cuda.libdevice
    modules = [cuda, *map(import_module, (cuda.__name__, "triton.language.extra.libdevice"))]
    for name, function in [*vars(cuda).items()]:
        for module in modules if tl.core.is_builtin(function) else ():
            setattr(module, name, _interpreted(name, function))


def _interpreted(name: str, function: Any) -> Any:
    def evaluate(
        _: Any, library: str, path: str, symbol: str, args: Any, to: Any, pure: bool
    ) -> Any:
        dtype = interpreter._get_np_dtype(to)
        return Handle(
            np.asarray(_value(name, [x.data for x in args], dtype)).astype(dtype), to.scalar
        )

    def call(*args: Any) -> Any:
        usual, Builder.create_extern_elementwise = Builder.create_extern_elementwise, evaluate
        try:
            return function(*args, _semantic=interpreter.interpreter_semantic)
        finally:
            Builder.create_extern_elementwise = usual

    return call


def _value(name: str, args: list[Any], dtype: Any) -> Any:
    if name in _ON_BITS:
        return _ON_BITS[name](*args)
    if "_as_" in name:
        return args[0].view(dtype)
    cast = re.fullmatch(r"[a-z]+2[a-z]+_(r[nzdu])", name)
    if cast and (dtype.kind != "f" or cast[1] == "rn"):
        return args[0] if dtype.kind == "f" else _ROUNDINGS[cast[1]](args[0])
    plain = re.sub(r"^fast_(.*)f$|^(.*)_rn$", r"\1\2", name)
    if not (
        function := _BY_NAME.get(plain)
        or getattr(torch, plain, None)
        or getattr(_SPECIAL, plain, None)
    ):
        raise NotImplementedError(f"libdevice.{name}")
    wide = (x.astype(np.float64 if x.dtype.kind == "f" else np.int64) for x in args)
    return function(*map(torch.from_numpy, wide)).numpy()


def _unsigned(x: Any) -> Any:
    return x.view(f"u{x.itemsize}").astype(object)
