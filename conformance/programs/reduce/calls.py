"""Moves that make one step simpler: a plainer op, or plainer arguments."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from stridecheck.conformance.programs.causes.ranking import PLAIN_OPS, rank
from stridecheck.conformance.programs.causes.traits import MODEST
from stridecheck.conformance.programs.oracles.choice import evaluate
from stridecheck.conformance.programs.reduce.tidy import substituted
from stridecheck.reference_impl.dtypes import DTYPES
from stridecheck.reference_impl.program import Const, Program, Ref, Step
from stridecheck.reference_impl.registry import OPS, Family, Form, family_of, forms_of
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.choices import Choices, seeded
from stridecheck.strategies.redraw import redraw
from stridecheck.strategies.spelling import keywords
from stridecheck.strategies.vocabulary import Vocabulary


def small_choices(seed: int) -> Choices:
    """Choices that lean to the plain, and for seed 0 are the plainest."""
    below = seeded(str(seed)).below
    return Choices(lambda n: min(below(n), below(n)) if seed else 0)


def _with_step(program: Program, at: int, step: Step) -> Program:
    return replace(program, body=(*program.body[:at], step, *program.body[at + 1 :]))


def plainer_ops(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    """Many ops can play a part in one bug. Whichever can be the plainest of its family, is."""
    for at, step in enumerate(program.body):
        family = family_of(step.op)
        families = [Family.WRITE] * step.mutates + [Family.COPY] * (family is Family.COMPUTE)
        for op in (op for op in PLAIN_OPS if OPS[op].family in (family, *families)):
            if rank(op) < rank(step.op) and op in vocabulary.offered:
                for seed in range(3):
                    if drawn := redraw(
                        program, at, op, False, small_choices(seed), vocabulary, evaluate
                    ):
                        yield drawn


def plainer_writes(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    """An op with `out=` may matter only as a write, or only as something that resizes `out`."""
    for at, step in enumerate(program.body):
        if type(out := dict(step.kwargs).get("out")) is not Ref:
            continue
        sources = [Ref(name) for name in step.operands if name != out.name]
        plainer = [Step("fill_", Form.METHOD, (out, 0))]
        plainer += [Step("copy_", Form.METHOD, (out, source)) for source in sources]
        plainer += [Step("add", Form.FUNCTION, (source, 0), (("out", out),)) for source in sources]
        heirs = dict.fromkeys(step.results, out.name)
        for new in plainer:
            if new.op in vocabulary.offered:
                yield substituted(_with_step(program, at, new), heirs)


def synonyms(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    """The same arguments, given to an earlier op of the family."""
    for at, step in enumerate(program.body):
        for op in OPS.values() if step.op in OPS else ():
            if isinstance(step.result, tuple) and op.rule.__annotations__.get("return") is Tensor:
                continue  # Python would unpack the one tensor into its rows
            earlier = op.family is family_of(step.op) and rank(op.name) < rank(step.op)
            if earlier and op.name in vocabulary.offered and op.forms[0] is not Form.OPERATOR:
                form = (
                    step.form
                    if step.form in op.forms and "out" in dict(step.kwargs)
                    else op.forms[0]
                )
                yield _with_step(program, at, step._replace(op=op.name, form=form))


def by_position(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    """A keyword argument as the next positional one."""
    for at, step in enumerate(program.body):
        for key, value in step.kwargs:
            others = tuple(pair for pair in step.kwargs if pair[0] != key)
            yield _with_step(program, at, step._replace(args=(*step.args, value), kwargs=others))


def fresh_arguments(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    for at, step in enumerate(program.body):
        for seed in range(6):
            if drawn := redraw(
                program, at, step.op, seed % 2 == 1, small_choices(seed // 2), vocabulary, evaluate
            ):
                yield drawn


def plainer_arguments(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    for at, step in enumerate(program.body):
        yield from (_with_step(program, at, plainer) for plainer in _plainer_steps(step))


def _plainer_steps(step: Step) -> Iterator[Step]:
    args, kwargs = step.args, step.kwargs
    if step.form is not forms_of(step.op)[0] and "out" not in dict(kwargs):
        usual = forms_of(step.op)[0]
        if usual is Form.FUNCTION or (usual is Form.METHOD and isinstance(args[0], Ref)):
            yield step._replace(form=usual)
    for at, (key, value) in enumerate(kwargs):
        others = kwargs[:at] + kwargs[at + 1 :]
        yield step._replace(kwargs=others)
        if step.op in OPS and keywords(step.op)[len(args) : len(args) + 1] == (key,):
            yield step._replace(args=(*args, value), kwargs=others)
        for plainer in _plainer(value):
            yield step._replace(kwargs=(*kwargs[:at], (key, plainer), *kwargs[at + 1 :]))
    lengths = {len(arg) for arg in args if isinstance(arg, tuple)}
    for at in range(max(lengths, default=0)):  # sizes and strides lose a dimension together
        yield step._replace(
            args=tuple(_without(a, at) if isinstance(a, tuple) else a for a in args)
        )
    fixed = int(bool(args) and isinstance(args[0], Ref))
    for rest in _plainer(args[fixed:]):
        if step.form is not Form.OPERATOR or len(rest) == len(args) - fixed:
            yield step._replace(args=(*args[:fixed], *rest))


def _without(items: Any, at: int) -> Any:
    return items[:at] + items[at + 1 :]


def _plainer(value: Any) -> Iterator[Any]:
    match value:
        case tuple() | list():
            yield from (_without(value, at) for at in range(len(value)))
            for at, (left, right) in enumerate(pairwise(value)):  # two sizes as one
                if type(left) is int and type(right) is int:
                    yield type(value)([*value[:at], left * right, *value[at + 2 :]])
            for at, item in enumerate(value):
                for plainer in _plainer(item):
                    yield type(value)([*value[:at], plainer, *value[at + 1 :]])
        case slice():
            parts = (value.start, value.stop, value.step)
            for at, part in enumerate(parts):
                for plainer in () if part is None else (None, *_plainer(part)):
                    yield slice(*[*parts[:at], plainer, *parts[at + 1 :]])
        case bool():
            yield False
        case int():
            from_the_front = range(2, 5) if value < 0 else ()
            less = [abs(value) - 1] * (abs(value) <= MODEST)
            yield from dict.fromkeys((0, 1, *from_the_front, -1, int(value / 2), *less))
        case float() | complex():
            yield 1
        case Const(name) if name in DTYPES:
            yield from map(Const, list(DTYPES)[:6])
