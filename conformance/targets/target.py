"""The Target: how to run programs on one library, and how to look at its tensors."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from stridecheck.conformance.targets.unsupported import says_unsupported

Function = Callable[..., Any]


class Unavailable(ImportError):
    """Raise this while building a target that cannot run on this machine, and say why.

    The run ends with that one line and status 2.

    >>> from stridecheck import Unavailable
    >>> def target():
    ...     raise Unavailable("it needs a TPU")
    >>> try:
    ...     target()
    ... except Unavailable as why:
    ...     print(why)
    it needs a TPU
    """


@dataclass(frozen=True, kw_only=True, eq=False)
class Target:
    """A library to check: how to run ops on it, and how to look at its tensors.

    Anything left out is taken to be spelled as in torch, and is used if the library has it.

    Repro scripts copy the source of the functions given here, so keep them self-contained.

    >>> import torch
    >>> from stridecheck.reference_impl.program.parser import parse
    >>> from stridecheck import Target, assert_conforms
    >>> copying = Target(library=torch, ops={"t": lambda x: x.t().clone()})
    >>> assert_conforms(parse("torch.arange(6).view(2, 3).t()"), copying)
    Traceback (most recent call last):
    AssertionError: aliasing on your target: t: ... should share storage with ...
    """

    library: Any
    """The module that has `arange`, the dtypes and the other functions."""
    description: str = ""

    ops: Mapping[str, str | Function | None] = field(default_factory=dict)
    """For an op: the library's name for it, a function that does it, or None to leave it out.
    A family, such as "family:write", can be left out too.
    A function gets its arguments by position, and sizes or dimensions as one tuple."""
    only_listed_ops: bool = False
    """Set this where the library has torch's names with other meanings, or other default dtypes.
    The ops that create tensors are then always told the dtype."""
    constants: Mapping[str, Any] = field(default_factory=dict)
    """The dtypes and memory formats that are not attributes of `library` under torch's names."""
    adopt: Function | None = None
    """Turns each newly created tensor into the kind under test."""
    context: Callable[[], AbstractContextManager[Any]] | None = None
    """Entered around each program."""

    observers: Mapping[str, Function | None] = field(default_factory=dict)
    """Functions of a tensor, or None for what cannot be shown: shape, dtype, strides, offset,
    contiguous, bits, values (flat, row-major), storage (any hashable identity) and memory."""
    strides_in_bytes: bool = False
    """The strides and the offset that the observers give count bytes, not elements."""

    errors: Mapping[type[Exception], type[Exception]] = field(default_factory=dict)
    """The class that torch raises, for each of the library's own."""
    unsupported: Callable[[Exception], bool] = says_unsupported
    """Whether an error means "not offered", which is counted apart from findings."""
    not_promised: Collection[str] = ("error-type", "cosmetic")
    """The kinds of divergence that are reported without failing the run."""
    freedoms: Collection[str] = ()
    """Things that PyTorch leaves open, and that this target uses; see docs/limits.md."""

    compile: Callable[[Function], Function] | None = None
    """Makes this a whole-program target: it turns the program's function into the one to call."""
    proof: Callable[[], int] | None = None
    """A count that rises whenever `compile` really did its work."""
    batch: int = 1
    """How many programs to compile as one function."""
    runs: int = 1
    """How many times to run a compiled program, on fresh inputs, if a later run may differ."""
    stand_in: "Target | tuple[Target, ...] | None" = None
    """A quicker whole-program target that shares many bugs, or several, the quickest first.
    Reduction tries each before this one, and the first is also used to choose programs."""
    built_on: str | tuple[str, ...] = ()
    """The built-in targets that this one is a layer over, such as "aot_eager" or "eager".
    A failure is run there too, and marked with the first that shares it."""

    timeout: float | None = None
    """Seconds until a step or a compiled call is a hang. By default 10, or 120 with `compile`."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """More for the report's header, such as the hardware."""
    demo: bool = False
    """The target is deliberately wrong, and is labelled so."""
