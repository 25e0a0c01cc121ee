"""What a planted fault is, and the list of them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module

import torch

from stridecheck.conformance.targets.target import Function, Target
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.parser import parse

FILES = ("creating", "reshaping", "slicing", "writing", "copying", "computing", "restriding")

_WITNESS = """
def laid(size, stride, offset=0, dtype=torch.float32):
    return torch.arange(1, 121).to(dtype).as_strided(size, stride, offset)
{inputs}
def body():
    {body}
body()
"""


@dataclass(frozen=True, kw_only=True, eq=False)
class Fault(Target):
    name: str  # as `--target` takes it
    op: str
    kind: str  # of the finding that the witness gives
    conditions: int  # how many must hold at once
    source: str

    @property
    def witness(self) -> Program:
        """The shortest program known to show the fault."""
        return parse(self.source)


def planted(
    op: str, kind: str, conditions: int, inputs: str, body: str
) -> Callable[[Function], Fault]:
    """Make a target of a wrong `op`. `inputs` and `body` are the source of its witness."""

    def plant(wrong: Function) -> Fault:
        return Fault(
            library=torch,
            description=f"Deliberately wrong: {wrong.__name__.replace('_', ' ')}",
            ops={op: wrong},
            not_promised=(),
            demo=True,
            name=f"{wrong.__module__}:{wrong.__name__}",
            op=op,
            kind=kind,
            conditions=conditions,
            source=_WITNESS.format(inputs=inputs, body=body),
        )

    return plant


def all_faults(files: Sequence[str] = FILES) -> list[Fault]:
    """By default, those that a small program can show."""
    modules = [import_module(f"{__package__}.{file}") for file in files]
    return [value for module in modules for value in vars(module).values() if type(value) is Fault]


def held_out() -> list[Fault]:
    """Every third fault. The generator is never tuned on these."""
    return all_faults()[2::3]
