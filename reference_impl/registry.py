"""The table of ops. Declaring a rule with `@op` gives it its method, function or operator forms."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from stridecheck.reference_impl.strided import Tensor


class Family(StrEnum):
    """What an op does, plainest first."""

    CREATE = "create"  # takes no tensor
    WRITE = "write"  # changes elements in place
    VIEW = "view"  # returns views of its operand, at least where it can
    COPY = "copy"  # moves elements into new storage
    COMPUTE = "compute"  # computes new elements
    RESTRIDE = "restride"  # changes its receiver's layout in place
    CHECK = "check"  # returns a plain Python value


class Form(StrEnum):
    METHOD = "method"  # x.op(...)
    FUNCTION = "function"  # torch.op(x, ...)
    ATTRIBUTE = "attribute"  # x.op
    OPERATOR = "operator"  # x + y, x[i], x[i] = y


class Operator(NamedTuple):
    name: str  # in the operator module
    template: str

    @property
    def function(self) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(operator, self.name)
        return function


OPERATORS = {
    "getitem": Operator("getitem", "{}[{}]"),
    "setitem": Operator("setitem", "{}[{}] = {}"),
    "add": Operator("add", "{} + {}"),
    "sub": Operator("sub", "{} - {}"),
    "mul": Operator("mul", "{} * {}"),
    "floor_divide": Operator("floordiv", "{} // {}"),
    "add_": Operator("iadd", "{} += {}"),
    "sub_": Operator("isub", "{} -= {}"),
    "mul_": Operator("imul", "{} *= {}"),
    "floor_divide_": Operator("ifloordiv", "{} //= {}"),
    "neg": Operator("neg", "-{}"),
    "positive": Operator("pos", "+{}"),
    "abs": Operator("abs", "abs({})"),
    "eq": Operator("eq", "{} == {}"),
    "ne": Operator("ne", "{} != {}"),
    "lt": Operator("lt", "{} < {}"),
    "le": Operator("le", "{} <= {}"),
    "gt": Operator("gt", "{} > {}"),
    "ge": Operator("ge", "{} >= {}"),
}


@dataclass(frozen=True)
class Op:
    name: str
    rule: Callable[..., Any]
    family: Family
    forms: tuple[Form, ...]  # the usual spelling first
    reads_storage: bool  # its result depends on where the operand's elements lie in memory
    receiver: int  # which of the function's arguments is the method's receiver


OPS: dict[str, Op] = {}
IN_PLACE: set[str] = set()  # the ops that change their receiver


ATEN = "ops.aten."
FAMILY = "family:"  # sets a family's name apart from an op's
REQUIRES_GRAD = "requires_grad_"
BACKWARD = ("backward", "autograd.backward", "autograd.grad")


def stem(name: str) -> str:
    """An op's name without its module or its overload: `add_` for `ops.aten.add_.Tensor`."""
    if name.startswith(ATEN):
        return name.removeprefix(ATEN).partition(".")[0]
    return name.rpartition(".")[2]


def _namesake(name: str) -> Op | None:
    return OPS.get(stem(name) if name.startswith(ATEN) else name)


def family_of(name: str) -> Family:
    """An op with no rule is taken to compute, or if it is named as in-place ops are, to write."""
    if known := _namesake(name):
        return known.family
    return Family.WRITE if stem(name).endswith("_") else Family.COMPUTE


def stands_for(name: str, op: str) -> bool:
    """Whether a name that a user gave is this op's own, or its family's."""
    return name in (op, FAMILY + family_of(op))


def forms_of(name: str) -> tuple[Form, ...]:
    """For an op with no rule, those that it may have."""
    if name in OPS:
        return OPS[name].forms
    if name in ("grad", "data"):
        return (Form.ATTRIBUTE,)
    if "." in name:
        return (Form.FUNCTION,)
    in_place = name.endswith("_") and not name.startswith("_")
    return (Form.METHOD, Form.FUNCTION) if in_place else (Form.FUNCTION, Form.METHOD)


def reads_storage(name: str) -> bool:
    known = _namesake(name)
    return known is not None and known.reads_storage


Rule = TypeVar("Rule", bound=Callable[..., Any])


def op(
    family: Family,
    *forms: Form,
    name: str | None = None,
    reads_storage: bool = False,
    receiver: int = 0,
) -> Callable[[Rule], Rule]:
    """Register a rule. It is a method and a function unless `forms` says otherwise."""

    def register(rule: Rule) -> Rule:
        entry = Op(
            name or rule.__name__,
            rule,
            family,
            forms or (Form.METHOD, Form.FUNCTION),
            reads_storage,
            receiver,
        )
        OPS[entry.name] = entry
        if family in (Family.WRITE, Family.RESTRIDE):
            IN_PLACE.add(entry.name)
        if Form.METHOD in entry.forms:
            setattr(Tensor, entry.name, rule)
        if Form.ATTRIBUTE in entry.forms:
            setattr(Tensor, entry.name, property(rule))
        if Form.OPERATOR in entry.forms:
            setattr(Tensor, f"__{OPERATORS[entry.name].name}__", rule)
        return rule

    return register


def method(name: str) -> Callable[[Rule], Rule]:
    """Give a spelling its own body, where it takes its arguments differently from the rule."""

    def attach(body: Rule) -> Rule:
        setattr(Tensor, name, body)
        return body

    return attach
