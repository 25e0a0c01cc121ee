"""One form for each program, and an order from simple to complex."""

from dataclasses import replace
from itertools import count
from typing import Any

from stridecheck.conformance.programs.causes.ranking import rank
from stridecheck.conformance.programs.causes.traits import argument_traits, leaves, operand_traits
from stridecheck.reference_impl.dtypes import DTYPES
from stridecheck.reference_impl.program import Const, Program, Step
from stridecheck.reference_impl.program.trace import Traced

_DTYPE_ORDER = {name: at for at, name in enumerate(DTYPES)}


def tidy(program: Program) -> Program:
    """Without the steps that lack an operand and the inputs that nothing uses, and renamed."""
    defined = set(program.params)
    body = []
    for step in program.body:
        if defined.issuperset(step.operands):
            body.append(step)
            defined.update(step.results)
    inside = {name for step in body if not step.after for name in step.results}
    handed_on = (name for step in body if step.after for name in step.operands if name in inside)
    wanted = (name for name in program.returns if name in inside or name in program.params)
    returns = tuple(dict.fromkeys((*wanted, *handed_on)))
    used = {*returns, *(name for step in body for name in step.operands)}
    kept = [at for at, param in enumerate(program.params) if param in used]
    params = tuple(program.params[at] for at in kept)
    calls = tuple(tuple(call[at] for at in kept) for call in program.calls)
    setup = needed(program.setup, {name for call in calls for name in call})

    names: dict[str, str] = {}
    for at, (param, name) in enumerate(zip(params, calls[0])):
        names[param] = "xyzw"[at] if at < 4 else f"x{at}"
        names.setdefault(name, names[param])
    for prefix, steps in (("s", setup), ("v", body)):
        numbers = count()
        for step in steps:
            names |= {n: f"{prefix}{next(numbers)}" for n in step.results if n not in names}
    return Program(setup, params, tuple(body), returns, calls).renamed(names.__getitem__)


def needed(steps: tuple[Step, ...], names: set[str], mutations: bool = False) -> tuple[Step, ...]:
    """The steps that `names` depend on, and if asked, every mutation with what it depends on."""
    kept = []
    for step in reversed(steps):
        if names.intersection(step.results) or (mutations and step.mutates):
            kept.append(step)
            names = names.union(step.operands)
    return tuple(reversed(kept))


def substituted(program: Program, heirs: dict[str, str]) -> Program:
    return program.renamed(lambda name: heirs.get(name, name))


def unguard_last(program: Program) -> Program:
    """A last step that raises needs no `try`."""
    last = [step._replace(guarded=False) for step in program.body[-1:]]
    return replace(program, body=(*program.body[:-1], *last))


def complexity(case: Traced) -> tuple[int, ...]:
    program, trace = case
    operands = [x for call in trace.calls for moment in call for x in moment.operands]
    return (
        len(program.body),
        len(program.calls),
        sum(rank(step.op) for step in program.body),
        len(operand_traits(trace)),
        sum(len([*argument_traits(step)]) for step in program.body),
        len(program.params),
        len(program.returns),
        sum(_DTYPE_ORDER[x.dtype.name] for x in operands),
        sum(x.ndim + sum(x.shape) for x in operands),
        sum(storage.nbytes() for storage in trace.inputs),
        len(program.setup),
        sum(1 for step in program.body for _ in leaves(step.args)),
        sum(_weight(leaf) for step in program.body for leaf in leaves((step.args, step.kwargs))),
        sum(_weight(leaf) for step in program.setup for leaf in leaves((step.args, step.kwargs))),
    )


def _weight(leaf: Any) -> int:
    if isinstance(leaf, Const):
        return 1 + _DTYPE_ORDER.get(leaf.name, 0)
    if isinstance(leaf, int | float | complex):
        return 1 + int(min(abs(leaf), 1e6)) + 2 * (type(leaf) is not int)
    return 1
