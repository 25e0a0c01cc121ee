"""An executable specification of PyTorch's strided tensors, under torch's own names."""

from types import SimpleNamespace
from typing import Any

from stridecheck.reference_impl import ops  # noqa: F401  (declares the rules)
from stridecheck.reference_impl.constants import CONSTANTS, SYNONYMS
from stridecheck.reference_impl.errors import Unspecified
from stridecheck.reference_impl.ops.keywords import with_shared_keywords
from stridecheck.reference_impl.ops.shorthands import FUNCTIONS
from stridecheck.reference_impl.registry import OPS, Form
from stridecheck.reference_impl.strided import Tensor


def _torch_names() -> dict[str, Any]:
    names: dict[str, Any] = {**CONSTANTS, **FUNCTIONS}
    names |= {synonym: CONSTANTS[name] for synonym, name in SYNONYMS.items()}
    for op in OPS.values():
        if Form.FUNCTION in op.forms:
            namespace, _, name = op.name.rpartition(".")
            home = vars(names.setdefault(namespace, SimpleNamespace())) if namespace else names
            home[name] = with_shared_keywords(op)
    return names


_NAMES = _torch_names()


def __getattr__(name: str) -> Any:
    try:
        return _NAMES[name]
    except KeyError:
        raise AttributeError(f"the reference has no {name!r}; see `stridecheck ops`") from None


def __dir__() -> list[str]:
    return __all__


__all__ = ["Tensor", "Unspecified", *_NAMES]
