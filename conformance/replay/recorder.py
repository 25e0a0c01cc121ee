"""Write down the ops that run, as a program. What cannot be a step gives inputs instead, so a
recording is always a program, though not always the whole story."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils.weak import WeakIdKeyDictionary

from stridecheck.conformance.programs.oracles.choice import EAGER
from stridecheck.conformance.programs.reduce.inputs import Input, with_inputs
from stridecheck.conformance.replay.journal import is_plain
from stridecheck.conformance.targets import observers
from stridecheck.conformance.tensors import whole_layout
from stridecheck.conformance.torch_internals.modes import without_torch_function
from stridecheck.conformance.torch_internals.tensors import version_of
from stridecheck.conformance.torch_internals.trees import tensors_in
from stridecheck.reference_impl.constants import CAST_METHODS, CONSTANTS
from stridecheck.reference_impl.dtypes import DTYPES
from stridecheck.reference_impl.limits import MAX_ELEMENTS, MAX_STEPS
from stridecheck.reference_impl.program import Const, Program, Ref, Step
from stridecheck.reference_impl.program.beyond import forms_in
from stridecheck.reference_impl.registry import BACKWARD, REQUIRES_GRAD, Form
from stridecheck.strategies.inputs import PERIOD
from stridecheck.strategies.selection import choose_vocabulary

_MOST_LITERAL = 2**16  # floats; a longer storage repeats its first ones
_OPERATORS = {"truediv": "div", "mod": "remainder", "floordiv": "floor_divide", "invert": "not"}
_ONLY_MAKES = re.compile(rf"{REQUIRES_GRAD}|grad|data|cpu|to|tensor|as_tensor|asarray|\w+__set__")


class Unwritable(Exception):
    """It cannot be an argument or a result of a step."""


class Recorder(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.left_out: dict[str, None] = {}
        self.inputs: dict[str, Input] = {}
        self._names: Any = WeakIdKeyDictionary()
        self._fresh = map("t{}".format, count()).__next__
        self._epoch = 0  # of the storages, which a write that is no step makes anew

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_compiling():
            return func(*args, **kwargs or {})
        kwargs, (op, form) = kwargs or {}, _spelling(func)
        with without_torch_function():
            versions = [(x, version_of(x)) for x in tensors_in(args, kwargs)]
            state, step = torch.get_rng_state(), self._step(op, form, args, kwargs)
        try:
            result = func(*args, **kwargs)
        except (RuntimeError, IndexError, ValueError):
            self.steps += [step._replace(guarded=True)] if step else []
            raise
        with without_torch_function():
            written = [x for x, version in versions if version_of(x) != version]
            drew = not torch.equal(state, torch.get_rng_state())
            if written or tensors_in(result) or (step and type(result) is bool) or op in BACKWARD:
                if drew or not step or not self.add(step, result):
                    self._forget(written, op, is_routine=drew or not versions)
            elif op == "setitem" and step:  # inference mode counts no versions
                self.add(step, None)
        return result

    def add(self, step: Step, result: Any) -> bool:
        parts = result if isinstance(result, tuple | list) else [result]
        if not all(_has_a_model(x) or x is None or type(x) is bool for x in parts):
            return False
        if not step.mutates and result is not None:
            names = tuple(self._fresh() for _ in parts)
            step = step.named(names if parts is result else names[0])
            for name, x in zip(names, parts) if step.op != "grad" else ():  # it may be None there
                if isinstance(x, Tensor):
                    self._names[x] = name, x.requires_grad
        self.steps.append(step)
        for leaf in self.leaves() if step.op in BACKWARD[:2] else ():
            self.steps.append(Step("grad", Form.ATTRIBUTE, (leaf,), (), self._fresh()))
        return True

    def leaves(self) -> list[Ref]:
        return [Ref(name) for name, x in self.inputs.items() if x.leaf]

    def encoded(self, x: Any) -> Any:
        if isinstance(x, Tensor):
            name, requires_grad = self._names.get(x, (None, False))
            return Ref(name if name and requires_grad == x.requires_grad else self._input(x))
        if isinstance(x, tuple | list):
            return (list if isinstance(x, list) else tuple)(map(self.encoded, x))
        if isinstance(x, torch.dtype | torch.memory_format) and str(x)[6:] in CONSTANTS:
            return Const(str(x)[6:])
        bounds = (x.start, x.stop, x.step) if type(x) is slice else [x]
        if all(type(b) in (int, float, bool, complex, str, type(None), type(...)) for b in bounds):
            return x
        raise Unwritable

    def programs(self, returns: list[str], plainer: bool) -> Iterator[Program]:
        """Small whole numbers are easy to read and to reduce, so the real floats come last."""
        used = {*returns, *(name for step in self.steps for name in step.operands)}
        real = {name: x for name, x in self.inputs.items() if name in used}
        program = Program((), tuple(real), tuple(self.steps), tuple(returns), (tuple(real),))
        for change in (_counting, _ranked) if plainer else ():
            changed = {name: change(x) for name, x in real.items()}
            yield from with_inputs(program, changed, choose_vocabulary())
        yield from with_inputs(program, real, choose_vocabulary())

    def _step(self, op: str, form: Form, args: Any, kwargs: dict[str, Any]) -> Step | None:
        if op in CAST_METHODS and form is Form.METHOD:
            op, args = "to", (*args, getattr(torch, CAST_METHODS[op].name))
        has_operands = bool(tensors_in(args, kwargs))
        is_usual = has_operands or torch.get_default_dtype() is torch.float32
        makes_a_leaf = op == REQUIRES_GRAD or kwargs.get("requires_grad")
        if form not in forms_in(EAGER, op) or makes_a_leaf or len(self.steps) >= MAX_STEPS // 2:
            return None
        if not is_usual or torch.is_autocast_enabled("cpu"):
            return None
        args = [x for x in args if not (op == "to" and isinstance(x, str | torch.device))]
        try:
            where = ("device", "pin_memory", "requires_grad")
            named = tuple((key, self.encoded(x)) for key, x in kwargs.items() if key not in where)
            step = Step(op, form, self.encoded(tuple(args)), named)
        except Unwritable:
            return None
        return step._replace(no_grad=not torch.is_grad_enabled() and bool(self.leaves()))

    def _input(self, x: Tensor) -> str:
        if not _has_a_model(x) or any(observers.bits(x)):
            raise Unwritable
        dtype, storage, name = DTYPES[observers.dtype(x)], x.untyped_storage(), self._fresh()
        memory = torch.empty(0, dtype=x.dtype).set_(storage)
        is_long = len(memory) > _MOST_LITERAL and not dtype.is_integral
        if is_long:
            self.left_out[f"the values of a long float input past its first {PERIOD}"] = None
        cells = tuple(memory[: PERIOD if is_long else None].tolist())
        spare, leaf = max(len(memory) - whole_layout(x).extent, 0), x.requires_grad
        key = storage, dtype, self._epoch, version_of(x)
        self.inputs[name] = Input(key, whole_layout(x), dtype, spare, cells, leaf)
        self._names[x] = name, x.requires_grad
        return name

    def _forget(self, written: list[Tensor], op: str, is_routine: bool) -> None:
        stale = {x.untyped_storage() for x in written if is_plain(x)}
        for x in [x for x in self._names if x.untyped_storage() in stale] if stale else ():
            del self._names[x]
        self._epoch += bool(stale)
        if not (is_routine or _ONLY_MAKES.fullmatch(op)):
            self.left_out[op] = None


def _counting(x: Input) -> Input:
    return x if x.dtype.is_integral else x._replace(cells=None)


def _ranked(x: Input) -> Input:
    """With whole numbers in the order of its floats, and of their signs."""
    if not x.dtype.is_floating_point or not x.cells:
        return x
    ranks = torch.unique(torch.tensor([0, *x.cells], dtype=torch.double), return_inverse=True)[1]
    return x._replace(cells=tuple((ranks[1:] - ranks[0]).tolist()))


def _has_a_model(x: Any) -> bool:
    is_known = is_plain(x) and observers.dtype(x) in DTYPES
    return is_known and max(x.numel(), whole_layout(x).extent) <= MAX_ELEMENTS


@cache
def _spelling(func: Any) -> tuple[str, Form]:
    name = getattr(func, "__name__", "")
    path = f"torch.{name}" if getattr(torch, name, None) is func else resolve_name(func) or name
    if path.startswith("aten."):
        return f"ops.{path}", Form.FUNCTION
    if not path.startswith("torch.Tensor."):
        return path.removeprefix("torch."), Form.FUNCTION
    op, _, accessor = path.removeprefix("torch.Tensor.").partition(".")
    if accessor:
        return (op if accessor == "__get__" else op + accessor), Form.ATTRIBUTE
    if op in ("__getitem__", "__setitem__"):
        return op.strip("_"), Form.OPERATOR
    if found := re.fullmatch(r"__(i(?!nv))?(\w+)__", op):
        op = _OPERATORS.get(found[2], found[2]) + "_" * bool(found[1])
        op = re.sub(r"^(and|x?or|not)", r"bitwise_\1", op)
    return ("rsub", Form.FUNCTION) if op == "rsub" else (op, Form.METHOD)
