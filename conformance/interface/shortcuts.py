"""Targets that take one line to write."""

from conformance.interface.observers import values
from conformance.interface.target import Function, Target
from conformance.interface.unsupported import says_unsupported_by_subclass


def subclass_target(wrap: Function, *, unwrap: Function | None = None) -> Target:
    """A target for a tensor subclass. `wrap` makes one from a plain tensor.

    A subclass that wraps other tensors also needs `unwrap`, to give the one with its values.

    >>> import torch
    >>> from reference_impl.program.parser import parse
    >>> from stridecheck import assert_conforms, subclass_target
    >>> class Mine(torch.Tensor):
    ...     pass
    >>> target = subclass_target(lambda x: x.as_subclass(Mine))
    >>> assert_conforms(parse("torch.arange(6).view(2, 3).t().reshape(6)"), target)
    """
    import torch

    observers: dict[str, Function | None] = {}
    if unwrap is not None:
        observers = {"values": lambda x: values(unwrap(x)), "memory": None}
    return Target(
        library=torch,
        description="A tensor subclass",
        adopt=wrap,
        observers=observers,
        unsupported=says_unsupported_by_subclass,
    )


def backend_target(backend: str | Function, *, dynamic: bool = False) -> Target:
    """A target for a `torch.compile` back end, given as `torch.compile` takes it.

    >>> from reference_impl.program.parser import parse
    >>> from stridecheck import assert_conforms, backend_target
    >>> target = backend_target(lambda graph, example_inputs: graph.forward)
    >>> assert_conforms(parse("torch.arange(6).view(2, 3).t().reshape(6)"), target)
    """
    from conformance.interface.dynamo import compiled_with

    return compiled_with(backend, dynamic, "A torch.compile back end")
