"""A program is frozen data: setup steps, a boundary, body steps and what is returned."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

from stridecheck.reference_impl.registry import BACKWARD, IN_PLACE, OPS, REQUIRES_GRAD, Form, stem


@dataclass(frozen=True, slots=True)
class Ref:
    """A variable, as an argument."""

    name: str


@dataclass(frozen=True, slots=True)
class Const:
    """A dtype or memory format, by its name in torch."""

    name: str


class Step(NamedTuple):
    """One call. A method's receiver is `args[0]`.

    An argument is a Ref, a Const, None, `...`, a number, or a slice, tuple or list of arguments.
    """

    op: str
    form: Form
    args: tuple[Any, ...]
    kwargs: tuple[tuple[str, Any], ...] = ()
    result: str | tuple[str, ...] | None = None  # a tuple unpacks; each name is bound only once
    guarded: bool = False  # inside `try`: the program goes on if it raises
    no_grad: bool = False  # inside `torch.no_grad()`
    after: bool = False  # it runs once the function has returned, as a backward pass does

    @property
    def results(self) -> tuple[str, ...]:
        return (self.result,) if isinstance(self.result, str) else self.result or ()

    @property
    def operands(self) -> list[str]:
        names: list[str] = []
        _collect_refs(self.args, names)
        if self.kwargs:
            _collect_refs(self.kwargs, names)
        return names

    @property
    def mutates(self) -> bool:
        """Whether it is spelt as a mutation. An op with no rule may write without saying so."""
        return self._in_place or self.writes_to_out

    @property
    def writes_to_out(self) -> bool:
        return bool(self.kwargs) and "out" in dict(self.kwargs)

    @property
    def _in_place(self) -> bool:
        if self.op in OPS:
            return self.op in IN_PLACE
        return stem(self.op).endswith("_") or ("inplace", True) in self.kwargs

    @property
    def destinations(self) -> list[str]:
        """The variables that its spelling says it changes."""
        names: list[str] = []
        _collect_refs([dict(self.kwargs).get("out", self.args[: self._in_place])], names)
        return names

    def named(self, result: str | tuple[str, ...]) -> "Step":
        return Step(self.op, self.form, self.args, self.kwargs, result, *self[5:])

    def renamed(self, rename: Callable[[str], str]) -> "Step":
        result = tuple(map(rename, self.results))
        return self._replace(
            args=_rename(self.args, rename),
            kwargs=_rename(self.kwargs, rename),
            result=result[0] if isinstance(self.result, str) else self.result and result,
        )


@dataclass(frozen=True)
class Program:
    """Run `setup`; then, for each of `calls`, bind `params` to its tensors and run `body`.

    The body sees only its params. Plain statements are a body with no params, called once.
    It may end in steps that come `after` the function, and see only its params and `returns`.
    """

    setup: tuple[Step, ...] = ()
    params: tuple[str, ...] = ()
    body: tuple[Step, ...] = ()
    returns: tuple[str, ...] = ()
    calls: tuple[tuple[str, ...], ...] = ((),)

    @property
    def inside(self) -> tuple[Step, ...]:
        """The steps of the function itself."""
        return tuple(step for step in self.body if not step.after)

    @property
    def is_modelled(self) -> bool:
        return all(step.op in OPS and not step.no_grad for step in self.setup + self.body)

    @property
    def has_gradients(self) -> bool:
        unruled = {step.op for step in self.setup + self.body}.difference(OPS)
        return REQUIRES_GRAD in map(stem, unruled)

    @property
    def gradients(self) -> set[str]:
        """The variables that are gradients, or are made of them."""
        found: set[str] = set()
        for step in self.body:
            if step.op in (*BACKWARD, "grad") or found.intersection(step.operands):
                found.update(step.results)
        return found

    def as_caller(self, call: tuple[str, ...]) -> Callable[[str], str]:
        """How the caller names the body's variables, beside those of the setup."""
        taken = {name for step in self.setup for name in step.results}
        every = taken | {name for step in self.body for name in step.results}
        given = dict(zip(self.params, call))

        def rename(name: str) -> str:
            spellings = (name + "_" * length for length in count(1))
            apart = next(s for s in spellings if s not in every) if name in taken else name
            return given.get(name, apart)

        return rename

    def afterwards(self, call: tuple[str, ...]) -> tuple[list[str], list[Step]]:
        """As the caller writes them: names for what comes back, and the steps that follow."""
        rename = self.as_caller(call)
        names = ["_" if name in self.params else rename(name) for name in self.returns]
        steps = [step.renamed(rename) for step in self.body if step.after]
        return names if steps else [], steps

    def renamed(self, rename: Callable[[str], str]) -> "Program":
        return Program(
            tuple(step.renamed(rename) for step in self.setup),
            tuple(map(rename, self.params)),
            tuple(step.renamed(rename) for step in self.body),
            tuple(map(rename, self.returns)),
            tuple(tuple(map(rename, call)) for call in self.calls),
        )


def _collect_refs(values: Iterable[Any], names: list[str]) -> None:
    for value in values:
        kind = type(value)
        if kind is Ref:
            names.append(value.name)
        elif kind is tuple or kind is list:
            _collect_refs(value, names)


def _rename(value: Any, rename: Callable[[str], str]) -> Any:
    if type(value) is Ref:
        return Ref(rename(value.name))
    if type(value) in (tuple, list):
        return type(value)([_rename(item, rename) for item in value])
    return value
