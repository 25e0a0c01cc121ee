"""Targets that take one line to write."""

from dataclasses import replace
from typing import Any

from stridecheck.conformance.targets.observers import values
from stridecheck.conformance.targets.target import Function, Target
from stridecheck.conformance.targets.unsupported import either, says_unsupported_by_subclass


def subclass_target(wrap: Function, *, unwrap: Function | None = None, **keywords: Any) -> Target:
    """A target for a tensor subclass. `wrap` makes one from a plain tensor.

    A subclass that wraps other tensors also needs `unwrap`, to give the one with its values.
    Any keyword of `Target` may follow. `observers`, `freedoms` and `unsupported` add to the usual.

    >>> import torch
    >>> from stridecheck.reference_impl.program.parser import parse
    >>> from stridecheck import assert_conforms, subclass_target
    >>> class Mine(torch.Tensor):
    ...     pass
    >>> target = subclass_target(lambda x: x.as_subclass(Mine), timeout=30)
    >>> assert_conforms(parse("torch.arange(6).view(2, 3).t().reshape(6)"), target)
    """
    import torch

    observers: dict[str, Function | None] = {}
    if unwrap is not None:
        observers = {"values": lambda x: values(unwrap(x)), "memory": None}
    usual = Target(
        library=torch,
        description="A tensor subclass",
        adopt=wrap,
        observers=observers,
        unsupported=says_unsupported_by_subclass,
        built_on="eager",
    )
    return _adjusted(usual, keywords)


def backend_target(backend: str | Function, *, dynamic: bool = False, **keywords: Any) -> Target:
    """A target for a `torch.compile` back end, given as `torch.compile` takes it.

    Any keyword of `Target` may follow. `observers`, `freedoms` and `unsupported` add to the usual.

    >>> from stridecheck.reference_impl.program.parser import parse
    >>> from stridecheck import assert_conforms, backend_target
    >>> target = backend_target(lambda graph, example_inputs: graph.forward, timeout=30)
    >>> assert_conforms(parse("torch.arange(6).view(2, 3).t().reshape(6)"), target)
    """
    from stridecheck.conformance.targets.dynamo import compiled_with

    usual = compiled_with(backend, dynamic, "A torch.compile back end")
    below = "aot_eager_dynamic" if dynamic else "aot_eager", "aot_autograd"
    return _adjusted(replace(usual, built_on=below), keywords)


def _adjusted(usual: Target, keywords: dict[str, Any]) -> Target:
    """What PyTorch itself declines or leaves open stays so, whatever the user's layer adds."""
    given = replace(usual, **keywords)
    return replace(
        given,
        observers={**usual.observers, **given.observers},
        freedoms=tuple(dict.fromkeys((*usual.freedoms, *given.freedoms))),
        unsupported=either(usual.unsupported, keywords.get("unsupported")),
    )
