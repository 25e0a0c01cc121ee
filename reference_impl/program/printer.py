"""Print a program as the Python that people write in bug reports."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from stridecheck.reference_impl.program.data import Const, Program, Ref, Step
from stridecheck.reference_impl.registry import OPERATORS, Form

INDENT = "    "
# Printed programs rely on these names, so no variable may take one.
RESERVED = frozenset({"torch", "program", "abs", "complex", "float", "slice", "Exception"})


class Printer:
    def __init__(self, spellings: Mapping[str, str] | None = None) -> None:
        """`spellings` names the function to call for an op, or the expression for a constant."""
        self._spellings = spellings or {}

    def program(self, program: Program) -> str:
        if program == Program(body=program.inside):
            return "\n".join(["import torch", "", *self.steps(program.body), ""])
        setup = ["", *self.steps(program.setup)] if program.setup else []
        calls = [line for call in program.calls for line in self.call(program, call)]
        lines = ["import torch", *setup, "", "", *self.function(program), "", "", *calls, ""]
        return "\n".join(lines)

    def call(self, program: Program, call: tuple[str, ...], function: str = "program") -> list[str]:
        """One call of the function, and the steps that come after it."""
        names, steps = program.afterwards(call)
        bound = f"{', '.join(names)} = " if names else ""
        return [f"{bound}{function}({', '.join(call)})", *self.steps(steps)]

    def function(self, program: Program) -> list[str]:
        body = self.steps(program.inside)
        if program.returns:
            body.append(f"return {', '.join(program.returns)}")
        header = f"def program({', '.join(program.params)}):"
        return [header, *(INDENT + line for line in body or ["pass"])]

    def steps(self, steps: Iterable[Step]) -> list[str]:
        lines = []
        for step in steps:
            statement = self.statement(step)
            if step.guarded:
                lines += ["try:", INDENT + statement, "except Exception:", INDENT + "pass"]
            else:
                lines.append(statement)
        return lines

    def statement(self, step: Step) -> str:
        if step.no_grad:
            inner = self.statement(step._replace(no_grad=False))
            return f"with {self.library()}.no_grad(): {inner}"
        if step.result is None:
            return self.expression(step)
        if isinstance(step.result, str):
            return f"{step.result} = {self.expression(step)}"
        names = ", ".join(step.result) if len(step.result) > 1 else f"[{''.join(step.result)}]"
        return f"{names} = {self.expression(step)}"

    def expression(self, step: Step) -> str:
        args = [self.value(arg) for arg in step.args]
        named = [f"{key}={self.value(value)}" for key, value in step.kwargs]
        if step.op in self._spellings or step.form is Form.FUNCTION:
            function = self._spellings.get(step.op, f"torch.{step.op}")
            return f"{function}({', '.join(args + named)})"
        if step.form is Form.METHOD:
            return f"{args[0]}.{step.op}({', '.join(args[1:] + named)})"
        if step.form is Form.ATTRIBUTE:
            return f"{args[0]}.{step.op}"
        if step.op in ("getitem", "setitem"):
            args[1] = self._index(step.args[1])
        return OPERATORS[step.op].template.format(*args)

    def value(self, value: Any) -> str:
        match value:
            case Ref(name):
                return name
            case Const(name):
                return self._spellings.get(f"torch.{name}", f"torch.{name}")
            case tuple():
                return f"({', '.join(map(self.value, value))}{',' * (len(value) == 1)})"
            case list():
                return f"[{', '.join(map(self.value, value))}]"
            case slice():
                return f"slice{self.value((value.start, value.stop, value.step))}"
            case complex():  # a literal such as -1j would lose the sign of its zero
                return f"complex({self.value(value.real)}, {self.value(value.imag)})"
            case float() if not math.isfinite(value):
                return f'float("{value}")'
        return "..." if value is Ellipsis else repr(value)

    def library(self) -> str:
        return "torch"

    def _index(self, index: Any) -> str:
        if isinstance(index, tuple) and index:
            return ", ".join(map(self._index_item, index)) + "," * (len(index) == 1)
        return self._index_item(index)

    def _index_item(self, item: Any) -> str:
        if not isinstance(item, slice):
            return self.value(item)
        parts = [item.start, item.stop] + [item.step] * (item.step is not None)
        return ":".join("" if part is None else self.value(part) for part in parts)


def to_python(program: Program) -> str:
    return Printer().program(program)
