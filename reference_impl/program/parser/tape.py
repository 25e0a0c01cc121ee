"""The steps of a case, written down and run on the reference as the source is read."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.errors import REFUSALS, BadInput, Unspecified
from stridecheck.reference_impl.limits import MAX_NESTING, MAX_STEPS
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.program.beyond import forms_in
from stridecheck.reference_impl.program.data import Const, Ref, Step
from stridecheck.reference_impl.program.dry_run import DryRun, Sketch
from stridecheck.reference_impl.program.interpret import Scope
from stridecheck.reference_impl.program.parser.values import NEVER_MADE, Unknown, Var, plain
from stridecheck.reference_impl.program.validate import check_step, check_step_count
from stridecheck.reference_impl.registry import OPS, Form
from stridecheck.reference_impl.storage import Storage
from stridecheck.reference_impl.strided import Tensor

_MOST_WORK = 50 * MAX_STEPS  # expressions and items looked at; sharing can make them exponential
_LITERALS = (int, float, bool, complex, str, slice, type(None), type(...))


class Marks(NamedTuple):
    """What the source says about its boundary."""

    compiles: bool = False  # torch.compile marks it, if at all
    functions: frozenset[str] = frozenset()  # those compiled or, failing that, the last one called


class Draw(NamedTuple):
    """Which numbers replace random values."""

    shuffle: int = 0  # their order
    fractions: bool = False  # of the size that real ones have; otherwise whole


@dataclass(eq=False)
class Entry:
    step: Step  # its names are the keys of variables
    line: int
    storages: set[Storage]  # of its operands and results
    calls_before: int
    only_shown: bool  # it is part of a print or an assert
    changes: set[Storage] = field(default_factory=set)  # of the tensor that it writes or restrides
    raised: bool = False
    random_source: str | None = None  # the source of a random tensor
    node: ast.expr | None = None  # the expression that it is the outermost op of


@dataclass(eq=False)
class Block:
    """The module's steps, or those of one call across the boundary."""

    line: int = 1
    entries: list[Entry] = field(default_factory=list)
    inputs: dict[Var, Var] = field(default_factory=dict)  # the argument for each parameter
    captured: dict[Var, Var] = field(default_factory=dict)  # the parameter for each outer variable
    returns: list[Var] = field(default_factory=list)
    function: object = None
    cut_short: bool = False


class Tape:
    def __init__(self, run: DryRun | Sketch, marks: Marks, draw: Draw) -> None:
        self.draw = draw
        self.beyond = run.beyond if isinstance(run, DryRun) else None
        self.notes: dict[str, None] = {}
        self.no_grad = False  # the grad mode
        self.leaves_of_autograd: list[Var] = []
        self.has_random_values = False
        self.run = run
        self.sketching = isinstance(run, Sketch)
        self.extra_rules = run.extra_rules if isinstance(run, Sketch) else {}
        self.marks = marks
        self.outer = self.block = Block()
        self.calls: list[Block] = []
        self.variables: dict[str, Var] = {}
        self.line = 1
        self.node: ast.expr | None = None  # whose op is being applied
        self.trying = 0  # how many `try` blocks are open
        self.showing = 0  # how many prints and asserts are open
        self.unwinding: tuple[Entry, Exception] | None = None  # raised, and not caught yet
        self.end: Entry | None = None  # later steps are written down, but never run
        self._scope: Scope = {}
        self._steps = 0
        self._work = 0

    def spend(self, work: int = 1) -> None:
        self._work += work
        if self._work > _MOST_WORK:
            raise BadInput(f"the code works through more values than the limit of {_MOST_WORK:,}")

    def note(self, text: str) -> None:
        """Something that the user should know of how the case was read."""
        self.notes[text] = None

    def has(self, op: str, form: Form) -> bool:
        return form in forms_in(self.beyond, op)

    def leaves(self, value: Any, depth: int = -1) -> Iterator[Any]:
        """Everything in a nest of tuples and lists."""
        if type(value) not in (tuple, list):
            yield value
            return
        if depth >= MAX_NESTING:
            raise BadInput(f"a value is nested deeper than the limit of {MAX_NESTING}")
        self.spend(len(value))
        for item in value:
            if type(item) in (tuple, list):
                yield from self.leaves(item, depth + 1)
            else:
                yield item

    def variable(self, value: Any, hint: str | None = None) -> Var:
        var = Var(str(len(self.variables)), self.block, value, hint)
        self.variables[var.key] = var
        self._scope[var.key] = value
        return var

    def parameter(self, argument: Var, hint: str | None) -> Var:
        if argument.block is not self.outer:
            raise BadInput("the result of one call cannot be an input of the next")
        parameter = self.variable(argument.value, hint)
        self.block.inputs[parameter] = argument
        return parameter

    def local(self, var: Var) -> Var:
        """The body sees only its parameters, so an outer tensor that it uses becomes one."""
        if var.block is self.block or self.block is self.outer:
            return var
        if var not in self.block.captured:
            self.block.captured[var] = self.parameter(var, var.hint)
        return self.block.captured[var]

    def add(
        self,
        op: str,
        form: Form,
        args: Iterable[Any],
        kwargs: dict[str, Any] | None = None,
        unpack: int | None = None,
    ) -> Any:
        """Write a step down. Returns its variable, or a tuple of them."""
        args, kwargs = tuple(args), kwargs or {}
        if self.unwinding:
            return Unknown()
        for leaf in self.leaves((*args, *kwargs.values())):
            if type(leaf) is Unknown:
                writes = op.endswith("_") or op == "setitem" or "out" in kwargs
                return self.without(leaf, needed=writes)
        named = tuple((key, self._encode(value)) for key, value in kwargs.items())
        no_grad = self.no_grad and bool(self.leaves_of_autograd)
        step = Step(op, form, self._encode(args), named, None, self.trying > 0, no_grad)
        if op not in self.extra_rules:
            check_step(step, self.beyond)
        operands = [self._scope[key] for key in step.operands]
        entry = Entry(step, self.line, _storages(operands), len(self.calls), self.showing > 0)
        entry.node = self.node
        self.block.entries.append(entry)
        changed = [self._scope[key] for key in step.destinations]
        entry.changes = _storages(changed)
        unruled = self.beyond is not None and op not in OPS  # it may write without saying so
        contents = {storage: bytes(storage) for storage in entry.storages if unruled}
        result = self._result(entry, unpack)
        entry.changes |= {storage for storage, old in contents.items() if bytes(storage) != old}
        entry.changes |= _storages(changed)  # it may have moved to another storage
        several = type(result) is tuple
        values = result if several else (result,)
        self._steps += 1
        check_step_count(self._steps)
        self.spend(len(values))
        entry.storages |= _storages(values)
        made = tuple(map(self.variable, values))
        if self.beyond and unruled:
            for var, name in zip(made, self.beyond.catalog()[op].fields):
                var.field = name
        keys = tuple(var.key for var in made)
        entry.step = step._replace(result=keys if several else keys[0])
        return made if several else made[0]

    def drop_last_result(self) -> None:
        """The newest step needs no name for what it gives."""
        entry = self.block.entries[-1]
        entry.step = entry.step._replace(result=None)

    def without(self, unknown: Unknown, needed: bool = False) -> Unknown:
        """Go on without a value, if it can only matter to what a bug report prints."""
        if unknown.cause and (needed or not self.marks.compiles or self.block is not self.outer):
            raise BadInput(unknown.cause)
        return unknown

    def _result(self, entry: Entry, unpack: int | None) -> Any:
        if self.end is None:
            try:
                result = self.run.call(entry.step, self._scope)
                if unpack is None:
                    return result
                if len(result) != unpack:
                    raise ValueError(f"{len(result)} results cannot be given {unpack} names")
                return tuple(result)
            except Unspecified:
                self.end = entry
            except REFUSALS as refusal:
                entry.raised = True
                if self.trying:
                    self.unwinding = (entry, refusal)
                else:
                    self.end = entry
        return NEVER_MADE if unpack is None else (NEVER_MADE,) * unpack

    def _encode(self, value: Any) -> Any:
        value = plain(value)
        kind = type(value)
        if kind in _LITERALS:
            return value
        if kind is Var:
            return Ref(self.local(value).key)
        if kind is tuple or kind is list:
            return kind(map(self._encode, value))
        if kind is DType or kind is MemoryFormat:
            return Const(value.name)
        what = getattr(value, "path", None) or f"a {kind.__name__.lower()}"
        raise BadInput(f"{what} cannot be an argument of a tensor operation here")


def _storages(values: Iterable[Any]) -> set[Storage]:
    return {value.storage for value in values if type(value) is Tensor}
