"""Leaves, backward passes and `.grad`, as steps."""

import ast
from typing import Any

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.parser.tape import Tape
from stridecheck.reference_impl.program.parser.values import Var
from stridecheck.reference_impl.registry import REQUIRES_GRAD, Form

NAMES = frozenset(["autograd", "backward", "grad", REQUIRES_GRAD, "requires_grad", "retain_grad"])


def mentions_a_leaf(node: ast.AST) -> bool:
    """Autograd must see a case from its first step, since an earlier view may join the graph."""
    name = next((getattr(node, key) for key in ("attr", "arg", "name") if hasattr(node, key)), None)
    return name in (REQUIRES_GRAD, "requires_grad", "Parameter")


class Autograd:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._read: dict[tuple[object, object], Any] = {}  # since the last backward pass

    def require(self) -> None:
        if self._tape.beyond is None:
            raise BadInput("autograd is out of scope here; `stridecheck replay` takes it")

    def make_leaf(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        self.require()
        if type(self._tape.add(REQUIRES_GRAD, Form.METHOD, [x, *args], kwargs)) is Var:
            self._tape.drop_last_result()
            self._tape.leaves_of_autograd.append(x)
        return x

    def grad(self, x: Var) -> Any:
        key = x.value, self._tape.block
        if key not in self._read:
            self._read[key] = self._tape.add("grad", Form.ATTRIBUTE, [x])
        return self._read[key]

    def went_backward(self) -> None:
        """Every leaf's gradient is compared, whether or not the case looks at it."""
        tape = self._tape
        self._read.clear()
        tape.showing += 1
        for x in tape.leaves_of_autograd if not tape.end else ():
            if x.block in (tape.outer, tape.block):
                self.grad(x)
        tape.showing -= 1
