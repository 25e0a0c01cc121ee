"""A program is frozen data: setup steps, a boundary, body steps and what is returned."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from reference_impl.registry import IN_PLACE, Form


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
        in_place = self.op in IN_PLACE or self.op[-1] == "_"
        return in_place or (bool(self.kwargs) and "out" in dict(self.kwargs))

    def named(self, result: str | tuple[str, ...]) -> "Step":
        return Step(self.op, self.form, self.args, self.kwargs, result, self.guarded)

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
    """

    setup: tuple[Step, ...] = ()
    params: tuple[str, ...] = ()
    body: tuple[Step, ...] = ()
    returns: tuple[str, ...] = ()
    calls: tuple[tuple[str, ...], ...] = ((),)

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
