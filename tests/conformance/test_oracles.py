"""Ops that the reference has no rule for are judged by eager, through the one runner."""

import json
from pathlib import Path

import pytest
from hypothesis import given, seed, settings

from stridecheck import assert_conforms, programs
from stridecheck.conformance.harness.examples import Block, Listed
from stridecheck.conformance.harness.session import Session
from stridecheck.conformance.harness.triage.baseline import Baseline
from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.programs.observe.aspects import ASPECTS
from stridecheck.conformance.programs.oracles.eager import Mirror
from stridecheck.conformance.programs.spec import TargetSpec
from stridecheck.reference_impl.observation import Observation
from stridecheck.reference_impl.program import Program, Ref, Step
from stridecheck.reference_impl.program.parser import parse
from stridecheck.reference_impl.program.trace import record
from stridecheck.reference_impl.registry import OPS, Form
from stridecheck.reports import output
from tests import forked

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LIBRARY = """
    import torch
    from torch import *

    def cumsum(x, dim):
        '''It takes its operand to be packed.'''
        return torch.cumsum(x.as_strided(x.shape, torch.empty(x.shape).stride()), dim)
"""
COMPILER = """
    import library
    from stridecheck import Target
    target = Target(library=library, compile=lambda function: function)
"""
START = parse("""
    x = torch.arange(60, dtype=torch.int32).view(3, 4, 5)
    def program(x):
        x.add_(1)
        a = x.transpose(0, 2)[1:]
        return a
    program(x)
""")


def ending_in(*steps):
    returns = tuple(name for step in steps for name in step.results)
    return Program(START.setup, START.params, START.body + steps, returns, START.calls)


def call(op, *args, result=None, form=Form.FUNCTION, **kwargs):
    return Step(op, form, args, tuple(kwargs.items()), result)


@pytest.mark.parametrize("target", ["library.py", "compiler.py"])
def test_an_op_with_no_rule_is_checked_reduced_and_reported(folder, target):
    folder("library.py", LIBRARY)
    folder("compiler.py", COMPILER)
    assert not {"cumsum", "square"} & OPS.keys()
    program = ending_in(
        call("square", Ref("x"), result="b"),
        call("cumsum", Ref("a"), 1, result="c"),
        call("neg", Ref("c"), result="d"),
    )
    blocks = [Block(Listed((program,)), range(1))]
    session = Session([TargetSpec(target), TargetSpec("eager")], Baseline())
    output.write(session.run(lambda search: search.through(blocks)), "out")

    wrong, right = json.loads(Path("out/report.json").read_text())["targets"]
    assert (right["verdict"], right["ops"]["cumsum"]["compared"]) == ("conforms", 1)
    [finding] = wrong["findings"]
    facts = [finding[key] for key in ("kind", "op", "steps", "status", "oracle")]
    assert facts == ["value", "cumsum", 1, "new", "eager"]
    assert max(len(x["values"]) for x in finding["expected_tensors"]) <= 4
    for page in ("report.html", "report.md"):
        assert "comes from eager PyTorch on the CPU" in Path("out", page).read_text()
    script = forked.script(Path("out", finding["repro"]))
    assert (script.returncode, script.stdout.split()[0]) == (1, "expected")


@pytest.mark.parametrize(
    "step",
    [
        call("cumsum_", Ref("a"), 0, form=Form.METHOD),
        call("sort", Ref("a"), result=("b", "c")),
        call("atleast_3d", Ref("a"), result="b"),
        call("rot90", Ref("a"), result="b"),
        call("square", Ref("a"), out=Ref("a")),
        call("cumsum", Ref("a"), 7),
        call("is_signed", Ref("a"), result="b", form=Form.METHOD),
    ],
    ids=lambda step: step.op,
)
def test_eager_passes_its_own_oracle(step):
    trace = OpByOp().prepare(ending_in(step)).trace
    assert step.op in [moment.step.op for moment in trace.calls[0] if moment.step]
    assert_conforms(ending_in(step))


def test_uninitialised_memory_is_still_unspecified():
    body = (call("empty", 3, result="a"), call("cumsum", Ref("a"), 0, result="b"))
    assert OpByOp().prepare(Program(body=body)).trace.unspecified[0].op == "cumsum"


@seed(0)
@settings(deadline=None, max_examples=150, database=None)
@given(
    programs(ops=["t", "getitem", "conj", "imag", "add_", "clone", "unsqueeze_", "split", "cat"])
)
def test_the_two_oracles_agree_where_both_can_judge(program):
    def told(trace):
        numbers = {}
        return [
            (name, x._replace(storage=numbers.setdefault(x.storage, len(numbers)), memory=None))
            for moment in trace.calls[0]
            for name, x in moment.tensors.items()
        ]

    def on_eager(step, scope):
        mirror = Mirror(nudge=0)
        return mirror.adopt(step, scope, mirror.ask(step, scope))

    trace = record(program, evaluate=on_eager)
    ours, theirs = told(record(program)), told(trace)
    # With no rule to go by, any write that overlaps an operand is taken to be a race.
    assert theirs[: len(ours)] == (ours[: len(theirs)] if trace.unspecified else ours)


def test_every_aspect_of_an_observation_is_in_the_table():
    assert tuple(ASPECTS) == Observation._fields
