"""The interpreter keeps bfloat16 and float8 as integers, and computes with those. Here they are
floats, which round as a GPU's do."""

from typing import Any

import ml_dtypes
import numpy as np

from stridecheck.conformance.calls.triton.internals import Builder, Handle, interpreter, tl, wrap

_BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
_NARROW = {
    "bf16": _BFLOAT16,
    "fp8e4nv": np.dtype(ml_dtypes.float8_e4m3fn),
    "fp8e4b8": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "fp8e5": np.dtype(ml_dtypes.float8_e5m2),
    "fp8e5b16": np.dtype(ml_dtypes.float8_e5m2fnuz),
}
_TYPES = {dtype.type for dtype in _NARROW.values()}
_known: dict[str, Any] = dict(_NARROW)


def install() -> None:
    wrap(interpreter, "_get_np_dtype", _dtype)
    Builder.cast_impl = lambda _, x, to: _cast(x, to)
    Builder.get_bf16 = lambda _, value: Handle(np.array([value], _BFLOAT16), tl.bfloat16)
    wrap(Builder, "create_fp_to_fp", _convert)
    for name in ("load", "store", "atomic_rmw", "atomic_cas"):
        wrap(interpreter._interpreter, name, _as_bits)
    wrap(Builder, "create_dot", _dot)
    wrap(Builder, "create_atomic_rmw", _atomic)
    wrap(interpreter.ReduceOps, "sum", _in_float32)
    wrap(interpreter.ScanOps, "cumsum", _in_float32)


def _dtype(usual: Any, kind: Any) -> Any:
    if (name := kind.scalar.name) not in _known:
        _known[name] = usual(kind)
    return _known[name]


def _as_bits(usual: Any, *args: Any) -> Any:
    """Its C++ takes only NumPy's own dtypes."""
    kinds = (x.dtype for x in args if isinstance(x, np.ndarray))
    if (narrow := next((kind for kind in kinds if kind.type in _TYPES), None)) is None:
        return usual(*args)
    bits = np.dtype(f"u{narrow.itemsize}")
    given: list[Any] = [bits if isinstance(x, np.dtype) else x for x in args]
    result = usual(*(x.view(bits) if getattr(x, "dtype", bits) == narrow else x for x in given))
    return None if result is None else result.view(narrow)


def _wide(x: Any) -> Any:
    return _cast(x, tl.float32) if x.dtype.scalar.name in _NARROW else x


def _cast(x: Any, to: Any) -> Any:
    """A float8 saturates."""
    dtype, data = interpreter._get_np_dtype(to), x.data
    if x.dtype.scalar.name in _NARROW:
        data = data.astype(np.float32)
    if to.scalar.name in _NARROW and dtype.itemsize == 1:
        most = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
        data = data.clip(-most, most)
    return Handle(data.astype(dtype), to.scalar)


def _convert(usual: Any, builder: Any, x: Any, to: Any, rounding: Any) -> Any:
    is_ours = rounding != interpreter._ir.ROUNDING_MODE.RTZ and "fp8e4b15" not in f"{x.dtype}{to}"
    return _cast(x, to) if is_ours else usual(builder, x, to, rounding)


def _dot(usual: Any, builder: Any, a: Any, b: Any, *rest: Any) -> Any:
    return usual(builder, _wide(a), _wide(b), *rest)


def _in_float32(usual: Any, op: Any, x: Any) -> Any:
    """NumPy would add bfloat16 terms one by one, which is far worse than a GPU's tree."""
    if x.dtype != tl.bfloat16:
        return usual(op, x)
    result = usual(op, tl.tensor(_wide(x.handle), x.type.with_element_ty(tl.float32)))
    if isinstance(result, list):
        return [op.to_tensor(result[0].handle.data, x.dtype)]
    data = result.handle.data
    return op.to_tensor(data if result.type.is_block() else data[0], x.dtype)


def _atomic(usual: Any, builder: Any, op: Any, at: Any, value: Any, mask: Any, *rest: Any) -> Any:
    if value.data.dtype != _BFLOAT16 or op != interpreter._ir.ATOMIC_OP.FADD:
        return usual(builder, op, at, value, mask, *rest)
    memory, old = interpreter._interpreter, np.zeros(value.data.shape, _BFLOAT16)
    for lane in map(tuple, np.argwhere(mask.data)):
        cell, on = np.array([at.data[lane]]), np.ones(1, bool)
        was = memory.load(cell, on, np.zeros(1, _BFLOAT16), _BFLOAT16)
        memory.store(cell, was + value.data[lane], on)
        old[lane] = was[0]
    return Handle(old, tl.bfloat16)
