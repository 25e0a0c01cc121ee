"""Find out what a target offers, by trying it on one small tensor."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

from conformance.checking.freedoms import FREEDOMS
from conformance.loading import Loaded
from conformance.observers import USUAL
from conformance.target import Function, Target
from reference_impl.constants import CONSTANTS
from reference_impl.dtypes import DTYPES, DType
from reference_impl.errors import BadInput
from reference_impl.program import Step
from reference_impl.program.interpret import Scope
from reference_impl.registry import OPERATORS, OPS, Form
from reference_impl.text import unknown
from reports.record import KINDS
from strategies.inputs import storage_step
from strategies.vocabulary import Vocabulary

Sampler = Callable[[], Any]


def validate(loaded: Loaded) -> None:
    target = loaded.target
    for what, names, known in (
        ("op", target.ops, OPS),
        ("constant", target.constants, CONSTANTS),
        ("observer", target.observers, USUAL),
        ("kind", target.not_promised, KINDS),
        ("freedom", target.freedoms, FREEDOMS),
    ):
        for name in names:
            if name not in known:
                raise BadInput(f"target {loaded.name!r}: {unknown(what, name, known)}")


def find_constants(target: Target) -> dict[str, Any]:
    found = {name: getattr(target.library, name, None) for name in CONSTANTS}
    return {k: v for k, v in (found | dict(target.constants)).items() if v is not None}


def find_vocabulary(
    loaded: Loaded, constants: Mapping[str, Any], call: Callable[[Step, Scope], Any]
) -> tuple[Vocabulary, Sampler]:
    """The ops, spellings and dtypes that the target has, and a way to make a small tensor."""
    target = loaded.target
    makers = [op for op in ("arange", "tensor") if _forms(target, op, None)]
    if not makers:
        raise BadInput(f"target {loaded.name!r} has neither `arange` nor `tensor` to make inputs")

    def make(dtype: DType) -> Any:
        return call(storage_step("x", dtype, 4, 1, makers), {})

    named = [dtype for name, dtype in DTYPES.items() if name in constants or name == "int64"]
    dtypes = tuple(dtype for dtype in named if _works(make, dtype))
    sample = make((dtypes or named)[0])  # with no dtype at all, let the target's error say why
    forms = {op: _forms(target, op, sample) for op in OPS}
    offered = tuple(op for op in OPS if forms[op])
    lacking = {(op, form) for op in offered for form in OPS[op].forms if form not in forms[op]}
    vocabulary = Vocabulary(offered, dtypes, frozenset(offered), frozenset(lacking))
    return vocabulary, lambda: make(dtypes[0])


def find_observers(target: Target, sample: Sampler) -> dict[str, Function | None]:
    """An observer that the target gives must work. Of the usual ones, those that work are used."""
    x, y = sample(), sample()
    found: dict[str, Function | None] = {}
    for name, usual in USUAL.items():
        if name in target.observers:
            found[name] = observer = target.observers[name]
            if observer:
                observer(x)
        else:
            found[name] = next((way for way in usual if _works(way, x)), None)
    if (identity := found["storage"]) and identity(x) == identity(y):
        found["storage"] = None
    if not found["values"] and "memory" not in target.observers:
        found["memory"] = None
    if not found["shape"]:
        raise BadInput("the target's tensors have no `shape`, so nothing can be compared")
    return found


def _forms(target: Target, op: str, sample: Any) -> list[Form]:
    if op in target.ops:
        return list(OPS[op].forms) if target.ops[op] else []
    if target.only_listed_ops:
        return []
    return [form for form in OPS[op].forms if _has(target.library, sample, op, form)]


def _has(library: Any, sample: Any, op: str, form: Form) -> bool:
    if form is Form.OPERATOR:
        dunder = f"__{OPERATORS[op].name}__"
        return getattr(type(sample), dunder, None) is not getattr(object, dunder, None)
    try:
        attrgetter(op)(library if form is Form.FUNCTION else sample)
    except AttributeError:
        return False
    except Exception:  # an attribute that is there, and refuses this tensor
        pass
    return True


def _works(function: Function, argument: Any) -> bool:
    try:
        function(argument)
    except Exception:
        return False
    return True
