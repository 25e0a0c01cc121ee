"""What the `torch.compile` targets have in common."""

from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch

from stridecheck.conformance.targets.target import Function, Target, Unavailable
from stridecheck.conformance.targets.tracing import declines
from stridecheck.conformance.torch_internals.dynamo import graphs_compiled, load_dynamo


def compiled_with(backend: str | Function, dynamic: bool, description: str) -> Target:
    load_dynamo()
    symbolic = dynamic or None  # None is the default, which turns symbolic on a second call

    def compiled(program: Function) -> Function:
        # Without these two, Dynamo runs eager after some recompiles or at a graph break.
        torch.compiler.reset()
        return torch.compile(program, backend=backend, dynamic=symbolic, fullgraph=True)

    return Target(
        library=torch,
        description=description,
        compile=compiled,
        proof=graphs_compiled,
        unsupported=declines,
        freedoms=("overlapping-write",),
    )


def keywords_of(target: Target) -> dict[str, Any] | None:
    """Those that it gives `torch.compile`, if it returns what that does."""
    with patch.object(torch, "compile", lambda _, **keywords: keywords):
        found: object = target.compile and target.compile(lambda: None)
    return found if type(found) is dict else None


def with_keywords(target: Target, more: dict[str, Any]) -> Target:
    if (usual := keywords_of(target)) is None:
        raise Unavailable("only a target that is `torch.compile` takes keywords")
    keywords = {key: x for key, x in (usual | more).items() if x is not None}

    def compiled(program: Function) -> Function:
        torch.compiler.reset()
        function: Function = torch.compile(program, **keywords)
        return function

    below = "aot_eager_dynamic" if more.get("dynamic") and target.built_on else target.built_on
    return replace(target, compile=compiled, stand_in=None, built_on=below)
