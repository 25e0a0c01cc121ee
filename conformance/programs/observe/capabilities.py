"""Find out what a target offers, by trying it on one small tensor."""

from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from operator import attrgetter
from time import thread_time
from timeit import repeat
from typing import Any

from stridecheck.conformance.programs.observe.aspects import ASPECTS
from stridecheck.conformance.programs.oracles.freedoms import FREEDOMS
from stridecheck.conformance.targets.loading import Loaded
from stridecheck.conformance.targets.target import Function, Target
from stridecheck.reference_impl.constants import CONSTANTS
from stridecheck.reference_impl.dtypes import DTYPES, DType
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.observation import observe
from stridecheck.reference_impl.program import Step
from stridecheck.reference_impl.program.interpret import Scope
from stridecheck.reference_impl.program.trace import run_steps
from stridecheck.reference_impl.registry import (
    FAMILY,
    OPERATORS,
    OPS,
    Family,
    Form,
    family_of,
    forms_of,
)
from stridecheck.strategies.arguments import UNMODELLED
from stridecheck.strategies.inputs import storage_step
from stridecheck.strategies.vocabulary import Vocabulary

_TIMED = 500  # elements
Sampler = Callable[[], Any]


def validate(loaded: Loaded) -> None:
    target = loaded.target
    families = (FAMILY + family for family in Family)
    loaded.require_known("op", target.ops, [*OPS, *UNMODELLED, *families])
    loaded.require_known("constant", target.constants, CONSTANTS)
    loaded.require_known("observer", target.observers, ASPECTS)
    loaded.require_known("freedom", target.freedoms, FREEDOMS)
    if target.runs < 1:
        raise BadInput(f"target {loaded.name!r}: runs must be at least 1")
    for op, how in target.ops.items():
        if not (how is None or isinstance(how, str) or callable(how)):
            raise BadInput(f"target {loaded.name!r}: op {op!r} must be a name, a function or None")
        if op.startswith(FAMILY) and how is not None:
            raise BadInput(f"target {loaded.name!r}: {op!r} can only be left out, with None")


def find_constants(target: Target) -> dict[str, Any]:
    found = {name: getattr(target.library, name, None) for name in CONSTANTS}
    return {k: v for k, v in (found | dict(target.constants)).items() if v is not None}


def find_dtypes(
    loaded: Loaded, constants: Mapping[str, Any], call: Callable[[Step, Scope], Any]
) -> tuple[tuple[DType, ...], Sampler]:
    """The dtypes that the target has, and a way to make a small tensor."""
    target = loaded.target
    makers = [op for op in ("arange", "tensor") if find_forms(target, op, None)]
    if not makers:
        raise BadInput(
            f"target {loaded.name!r} has neither `arange` nor `tensor` to make inputs. "
            "Give a module that has one, or a stridecheck.Target that names one in `ops`"
        )

    def make(dtype: DType) -> Any:
        return call(_sample_step(dtype, makers), {})

    named = [dtype for name, dtype in DTYPES.items() if name in constants or name == "int64"]
    dtypes = tuple(dtype for dtype in named if _works(make, dtype))
    return dtypes, lambda: make((dtypes or named)[0])  # with none, the target's error says why


def find_vocabulary(
    loaded: Loaded, dtypes: tuple[DType, ...], forms: Callable[[str], list[Form]]
) -> Vocabulary:
    """What generated programs may be made of."""
    for op, how in loaded.target.ops.items():
        if how and not forms(op):
            raise BadInput(
                f"target {loaded.name!r}: op {op!r} is given as {how!r}, "
                "which neither the library nor its tensors have"
            )
    offered = tuple(op for op in OPS if forms(op))
    # On eager, the question is whether the reference agrees with it.
    others = () if loaded.is_eager else tuple(op for op in UNMODELLED if forms(op))
    every = offered + others
    lacking = {(op, form) for op in every for form in forms_of(op) if form not in forms(op)}
    writes = FAMILY + Family.WRITE not in loaded.target.ops
    return Vocabulary(offered, dtypes, frozenset(every), frozenset(lacking), others, writes=writes)


def find_observers(loaded: Loaded, sample: Sampler, dtype: DType) -> dict[str, Function | None]:
    """An observer that the target gives must work. Of the usual ones, those that work are used."""
    target = loaded.target
    x, y = sample(), sample()
    found: dict[str, Function | None] = {}
    for name, aspect in ASPECTS.items():
        if name in target.observers:
            found[name] = observer = target.observers[name]
            if observer:
                _check_observer(loaded, name, observer(x), dtype)
        else:
            found[name] = next((way for way in aspect.usual if _works(way, x)), None)
    if (identity := found["storage"]) and identity(x) == identity(y):
        found["storage"] = None
    if not found["values"] and "memory" not in target.observers:
        found["memory"] = None
    if not found["shape"]:
        raise BadInput(f"target {loaded.name!r}: its tensors have no `shape` to compare")
    return found


def reads_slowly(read: Function | None, make: Callable[[int], Any]) -> bool:
    """Whether each element costs a microsecond, as in a library written in Python. Native code is
    some tens of times quicker, so a busy machine gives the same answer."""

    def seconds(x: Any) -> float:
        assert read is not None
        return min(repeat(lambda: read(x), timer=thread_time, number=1, repeat=3))

    with suppress(Exception):
        return read is not None and seconds(make(_TIMED)) - seconds(make(1)) > _TIMED * 1e-6
    return False


def _check_observer(loaded: Loaded, name: str, got: Any, dtype: DType) -> None:
    """One that is wrong about the plainest tensor would make a finding of every program."""
    shown = observe(run_steps([_sample_step(dtype, OPS)])["x"])
    if loaded.target.strides_in_bytes:
        shown = shown._replace(strides=(dtype.itemsize,))
    wanted = shown.values if name == "memory" else getattr(shown, name)
    if name == "memory" and isinstance(got, list):  # a storage may be longer than its tensor
        wanted = [*shown.values, *got[len(shown.values) :]]
    if name == "storage":
        hash(got)
    elif got is not None:
        got = tuple(got) if isinstance(wanted, tuple) else got
        if isinstance(wanted, list) != isinstance(got, list) or got != wanted:
            raise BadInput(
                f"target {loaded.name!r}: for a new {dtype.name} tensor of {shown.values}, "
                f"the observer {name!r} must give {wanted!r}, not {got!r}"
            )


def _sample_step(dtype: DType, makers: Container[str]) -> Step:
    return storage_step("x", dtype, 4, 1, makers)


def find_forms(target: Target, op: str, sample: Any) -> list[Form]:
    """The forms in which a program may write an op."""
    how, forms, library = target.ops.get(op), forms_of(op), target.library
    if callable(how):
        return list(forms)
    if how:  # `spell` turns every form into the one that the library has
        named = any(_has(library, sample, how, form) for form in (Form.FUNCTION, Form.METHOD))
        kept = (Form.ATTRIBUTE, Form.OPERATOR) if how == op else ()
        return [f for f in forms if (_has(library, sample, op, f) if f in kept else named)]
    # One that answers for every generated op means to list them all, as `refs` does.
    lists_all = op not in OPS and target.ops.keys() >= set(UNMODELLED)
    if target.ops.keys() & {op, FAMILY + family_of(op)} or target.only_listed_ops or lists_all:
        return []
    return [form for form in forms if _has(library, sample, op, form)]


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
