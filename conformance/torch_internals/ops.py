"""Operators, their schemas, and the dispatcher."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch._library.custom_ops import OPDEFS, CustomOpDef
from torch._ops import OpOverload, OpOverloadPacket

from stridecheck.conformance.torch_internals.trees import tree_map_only

__all__ = ["CustomOpDef", "OpOverload", "OpOverloadPacket"]


def operator_of(fn: Any) -> Any:
    """The op that `fn` is, if it was registered through `torch.library`."""
    op = getattr(fn, "_opoverload", fn)
    return op if isinstance(op, OpOverload | OpOverloadPacket) else None


def schema_of(op: Any) -> Any:
    return (op.default if isinstance(op, OpOverloadPacket) else op)._schema


def qualified_name(op: Any) -> str:
    """As `namespace::name`."""
    return str(getattr(op, "overloadpacket", op)._qualified_op_name)


def definition_of(op: Any) -> CustomOpDef | None:
    return OPDEFS.get(qualified_name(op))


def body_of(definition: CustomOpDef) -> Callable[..., Any]:
    return definition._init_fn


def aten_schemas() -> Iterator[tuple[str, str, Any]]:
    """With the op's name and the overload's."""
    for qualified in torch._C._dispatch_get_all_op_names():
        name, _, overload = qualified.partition(".")
        if name.startswith("aten::"):
            schema = torch._C._get_schema(name, overload)
            yield name.removeprefix("aten::"), overload or "default", schema


def with_lazy_bits(call: Callable[[], Any]) -> Any:
    """A mode turns off the handling of lazy bits, which kernels that call other ops rely on."""
    key, exclude = torch._C.DispatchKey, torch._C._SetExcludeDispatchKeyGuard
    with exclude(key.Conjugate, False), exclude(key.Negative, False):
        return call()


def keys_below_modes(tensors: list[torch.Tensor]) -> Any:
    keys = torch._C._dispatch_keys(tensors[0])
    for x in tensors:
        keys = keys | torch._C._dispatch_keys(x)
    return keys & torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.Python)


def fake_of(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Repro scripts copy this function."""
    from torch._subclasses.fake_tensor import FakeTensorMode  # these two are slow to import
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    if not op.has_kernel_for_dispatch_key(torch._C.DispatchKey.Meta):
        raise NotImplementedError("none is registered")  # its kernel must not get fake addresses
    mode = FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True, allow_fallback_kernels=False)
    args, kwargs = tree_map_only(Tensor, lambda x: mode.from_tensor(x.detach()), (args, kwargs))
    with mode, torch.no_grad():
        return op(*args, **kwargs)


def forget_kernel(library: torch.library.Library, op: Any, key: str) -> None:
    """So that another may be registered for that dispatch key."""
    name = op if isinstance(op, str) else op.name()
    torch.library._impls.discard(f"{library.ns}/{name.split('::')[-1]}/{key}")


@contextmanager
def real_aten_ops() -> Iterator[None]:
    """The dispatcher finds the op for a mode in `torch.ops.aten`, where a library may have put
    something of its own."""
    names = vars(torch.ops.aten)
    replaced = {
        name: names.pop(name)
        for name in names.get("_dir", ())
        if not isinstance(names.get(name), OpOverloadPacket | None)
    }
    try:
        yield
    finally:
        names.update(replaced)
