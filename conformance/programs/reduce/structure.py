"""Moves that take steps, calls and returned tensors out of a program."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from stridecheck.conformance.programs.oracles.choice import evaluate
from stridecheck.conformance.programs.reduce.inputs import (
    Inputs,
    describe,
    inputs_of,
    leaves_of,
    with_inputs,
)
from stridecheck.conformance.programs.reduce.tidy import needed, substituted
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.trace import run_steps
from stridecheck.reference_impl.registry import BACKWARD
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.vocabulary import Vocabulary


def setup_step_alone(program: Program, at: int) -> Program:
    """A setup step that diverges is the subject, and so belongs in the body."""
    step = program.setup[at]
    inputs = tuple(step.operands)
    return Program(program.setup[:at], inputs, (step,), (), (inputs,))


def fewer_calls(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    if len(program.calls) > 1:
        yield from (replace(program, calls=(call,)) for call in program.calls)
    if len(program.calls) > 2:
        pairs = combinations(program.calls, len(program.calls) - 1)
        yield from (replace(program, calls=calls) for calls in pairs)


def fewer_steps(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    body = program.body
    # Boldest first: only what one tensor, or the last step, depends on.
    ends: list[tuple[set[str], tuple[str, ...], tuple[Step, ...], tuple[Step, ...]]]
    ends = [({name}, (name,), body, ()) for name in program.returns]
    ends += [(set(step.operands), (), body[:-1], (step,)) for step in body[-1:]]
    for mutations in (False, True):
        for names, returns, steps, last in ends:
            yield replace(program, body=needed(steps, names, mutations) + last, returns=returns)
    for at in reversed(range(len(body))):
        without = replace(program, body=body[:at] + body[at + 1 :])
        yield without
        for operand in dict.fromkeys(body[at].operands[:2]) if body[at].results else ():
            heirs = dict.fromkeys(body[at].results, operand)
            yield substituted(without, heirs)


def fewer_returns(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    for name in program.returns:
        yield replace(program, returns=tuple(n for n in program.returns if n != name))


def later_start(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    """Drop the first steps, and take fresh inputs with the layouts that those steps had made."""
    for start in range(len(program.body) - 1, 0, -1) if len(program.calls) == 1 else ():
        outer = run_steps(program.setup, {}, evaluate)
        scope = {param: outer[name] for param, name in zip(program.params, program.calls[0])}
        run_steps(program.body[:start], scope, evaluate)
        rest = program.body[start:]
        if rest[0].after:
            continue
        used = [*(name for step in rest for name in step.operands), *program.returns]
        names = [name for name in dict.fromkeys(used) if name in scope]
        if any(type(scope[name]) is not Tensor for name in names):  # a check's result is no input
            continue
        shorter = Program((), tuple(names), rest, program.returns, (tuple(names),))
        for literal in (False, True):
            inputs = describe(scope, names, literal)
            yield from with_inputs(*_with_leaves(shorter, inputs, program), vocabulary)


def _with_leaves(shorter: Program, inputs: Inputs, old: Program) -> tuple[Program, Inputs]:
    """A gradient that was taken for a dropped leaf is now taken for what was made of it."""
    leaves = {param for param, name in zip(old.params, old.calls[0]) if name in leaves_of(old)}
    heirs = {leaf: leaf for leaf in leaves}
    for step in old.body[: len(old.body) - len(shorter.body)]:
        for leaf, heir in heirs.items():
            if heir in step.operands and step.results:
                heirs[leaf] = step.results[0]
    heirs = {leaf: heir if heir in inputs else leaf for leaf, heir in heirs.items()}
    body = tuple(
        step.renamed(lambda name: heirs.get(name, name)) if step.op in BACKWARD else step
        for step in shorter.body
    )
    marked = {name: x._replace(leaf=name in heirs.values()) for name, x in inputs.items()}
    return replace(shorter, body=body), marked


def separate_operands(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    """Where a step takes one input twice, the first use gets a copy of its own."""
    for at, step in enumerate(program.body) if len(program.calls) == 1 else ():
        for param, name in zip(program.params, program.calls[0]):
            if step.operands.count(param) > 1:
                uses = iter(["copy"])
                apart = step.renamed(lambda n: next(uses, n) if n == param else n)  # noqa: B023
                body = (*program.body[:at], apart, *program.body[at + 1 :])
                params, call = (*program.params, "copy"), (*program.calls[0], "copy")
                inputs = inputs_of(program)
                inputs["copy"] = inputs[name]._replace(storage="copy")
                twin = Program((), params, body, program.returns, (call,))
                yield from with_inputs(twin, inputs, vocabulary)
