"""The steps of a case, written down and run on the reference as the source is read."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.errors import REFUSALS, BadInput, Unspecified
from stridecheck.reference_impl.limits import MAX_NESTING, MAX_STEPS
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.program.beyond import forms_in
from stridecheck.reference_impl.program.data import Const, Ref, Step
from stridecheck.reference_impl.program.dry_run import DryRun, Sketch
from stridecheck.reference_impl.program.interpret import Scope
from stridecheck.reference_impl.program.parser.values import NEVER_MADE, Ended, Var, plain
from stridecheck.reference_impl.program.validate import check_step, check_step_count
from stridecheck.reference_impl.registry import Form

_MOST_WORK = 50 * MAX_STEPS  # expressions and items looked at; sharing can make them exponential
_LITERALS = (int, float, bool, complex, str, slice, type(None), type(...))


@dataclass(eq=False)
class Entry:
    step: Step  # its names are the keys of variables
    line: int
    calls_before: int
    only_shown: bool  # it is part of a print or an assert
    node: ast.expr | None  # the expression that it is the outermost op of
    random_source: str | None = None  # the source of a random tensor


@dataclass(eq=False)
class Raised(Exception):
    """By a step within a `try`."""

    entry: Entry
    error: Exception


@dataclass(eq=False)
class Block:
    """The module's steps, or those of one call across the boundary."""

    line: int = 1
    entries: list[Entry] = field(default_factory=list)
    inputs: dict[Var, Var] = field(default_factory=dict)  # the argument for each parameter
    captured: dict[Var, Var] = field(default_factory=dict)  # the parameter for each outer variable
    returns: list[Var] = field(default_factory=list)


class Tape:
    def __init__(
        self, run: DryRun | Sketch, origin: str, function: str | None = None, shuffle: int = 0
    ) -> None:
        """The calls of `function` cross the boundary."""
        self.run, self.origin, self.function = run, origin, function
        self.beyond = run.beyond if isinstance(run, DryRun) else None
        self.sketching = isinstance(run, Sketch)
        self.extra_rules = run.extra_rules if isinstance(run, Sketch) else {}
        self.shuffle, self.has_random_values = shuffle, False
        self.no_grad = False
        self.leaves_of_autograd: list[Var] = []
        self.outer = self.block = Block()
        self.calls: list[Block] = []
        self.variables: dict[str, Var] = {}
        self.line = 1
        self.node: ast.expr | None = None  # whose op is being applied
        self.trying = self.showing = 0  # how many `try` blocks are open, and how many prints
        self.end: Entry | None = None  # later steps are written down, but never run
        self._unspecified = ""
        self._scope: Scope = {}
        self._steps = self._work = 0

    def placed(self, error: BadInput, line: int | None = None) -> BadInput:
        return type(error)(f"{self.origin}:{line or self.line}: {error}")

    def require_running(self) -> None:
        if self.end and self._unspecified and not self.sketching:
            at = f"line {self.end.line}, which has no defined result"
            raise BadInput(f"this cannot be worked out after {at}: {self._unspecified}")
        if self.end:
            raise Ended

    def value_of(self, var: Var) -> Any:
        if var.value is NEVER_MADE:
            self.require_running()
        return var.value

    def spend(self, work: int = 1) -> None:
        self._work += work
        if self._work > _MOST_WORK:
            raise BadInput(f"the code works through more values than the limit of {_MOST_WORK:,}")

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
        list(self.leaves((*args, *kwargs.values())))  # which holds them to the limits
        named = tuple((key, self._encode(value)) for key, value in kwargs.items())
        no_grad = self.no_grad and bool(self.leaves_of_autograd)
        step = Step(op, form, self._encode(args), named, None, self.trying > 0, no_grad)
        if op not in self.extra_rules:
            check_step(step, self.beyond)
        entry = Entry(step, self.line, len(self.calls), self.showing > 0, self.node)
        self.block.entries.append(entry)
        self._steps += 1
        check_step_count(self._steps)
        result = self._result(entry, unpack)
        several = type(result) is tuple
        self.spend(len(result) if several else 1)
        made = tuple(map(self.variable, result if several else (result,)))
        keys = tuple(var.key for var in made)
        entry.step = step._replace(result=keys if several else keys[0])
        return made if several else made[0]

    def drop_last_result(self) -> None:
        """The newest step needs no name for what it gives."""
        entry = self.block.entries[-1]
        entry.step = entry.step._replace(result=None)

    def _result(self, entry: Entry, unpack: int | None) -> Any:
        if self.end is None:
            try:
                result = self.run.call(entry.step, self._scope)
                if unpack is None:
                    return result
                if len(result) != unpack:
                    raise ValueError(f"{len(result)} results cannot be given {unpack} names")
                return tuple(result)
            except Unspecified as unspecified:
                self._unspecified = str(unspecified)
            except REFUSALS as refusal:
                if self.trying:
                    names = tuple(self.variable(NEVER_MADE).key for _ in range(unpack or 0))
                    entry.step = entry.step._replace(result=names or None)
                    raise Raised(entry, refusal) from None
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
        what = getattr(value, "path", getattr(value, "what", f"a {kind.__name__.lower()}"))
        raise BadInput(f"{what} cannot be an argument of a tensor operation here")
