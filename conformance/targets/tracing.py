"""What the targets that trace a program have in common."""

import re
from collections.abc import Sequence
from copy import copy, deepcopy

import torch

from stridecheck.conformance.targets.unsupported import or_message

# By name, since they move between releases.
_REFUSING_CLASSES = {
    *("DataDependentOutputException", "DynamicOutputShapeException", "GuardOnDataDependentSymNode"),
    *("UnsupportedFakeTensorException", "UnsupportedOperatorException"),
}
_SAFEGUARDS = {
    *("ConstraintViolationError", "RecompileError", "FailOnRecompileLimitHit", "UserError"),
    *("UncapturedHigherOrderOpError", "InvalidCxxCompiler", "ImportError"),
}
_OUTSIDE_AN_EXPORT = re.compile(r"^(Guard failed|Expected input at|Trying to flatten user inputs)")
_RAISED = ("Observed exception", "RuntimeError when making fake", "TypeError when making fake")
_banned = or_message(
    RuntimeError,
    r"While executing \w+, functionalization encountered a tensor being mutated that has internal",
    r"During torch.compile, encountered a mutation on a view chain",
    r"Attempted to resize a view tensor to a larger size",
    # A compiled function is one node to autograd, which can be passed through only once.
    r"Trying to backward through the graph a second time",
    r"torch.compile with aot_autograd does not currently support double backward",
    r"This backward function was compiled with non-empty donated buffers",
)


def declines(error: Exception) -> bool:
    """Whether PyTorch says in so many words that it does not handle this program."""
    inner = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
    name = type(error).__name__
    if name == "Unsupported":  # a graph break, unless it only reports that an op raised
        return not str(error).startswith(_RAISED)
    if (
        name in ("BackendCompilerFailed", "InductorError", "LoweringException", "UserError")
        and inner
    ):
        return isinstance(inner, Exception) and declines(inner)
    return name in _REFUSING_CLASSES or _banned(error)


def is_a_safeguard(chain: Sequence[BaseException]) -> bool:
    """Whether a call breaks a rule that the caller has set, or this machine lacks a tool."""
    names = {kind.__name__ for error in chain for kind in type(error).__mro__}
    return bool(names & _SAFEGUARDS) or bool(_OUTSIDE_AN_EXPORT.search(str(chain[0])))


def copies_of(inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    """With the same strides, sharing and lazy bits. A tensor's `deepcopy` resolves the bits."""
    pairs = zip(inputs, deepcopy([x.untyped_storage() for x in inputs]))
    copies = {
        id(x): copy(x.detach()).set_(s, x.storage_offset(), x.shape, x.stride()) for x, s in pairs
    }
    return tuple(copies[id(x)].requires_grad_(x.requires_grad) for x in inputs)
