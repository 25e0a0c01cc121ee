from math import prod

from stridecheck.reference_impl.program.trace import record
from stridecheck.reference_impl.registry import OPS, Family
from stridecheck.strategies.enumeration import SCOPES, Scope, Sweep
from stridecheck.strategies.every_argument import EVERY_ARGUMENT, shapes_holding

DEFAULT, FULL = SCOPES["default"], SCOPES["full"]


def test_the_default_scope_has_every_layout_op_that_takes_one_tensor():
    layout_ops = {op.name for op in OPS.values() if op.family in (Family.VIEW, Family.RESTRIDE)}
    assert layout_ops - set(DEFAULT.ops) == {"view_as", "reshape_as", "expand_as", "resize_as_"}


def test_the_parts_hold_each_layout_and_argument_once():
    scope = Scope(Sweep("some", {"narrow": EVERY_ARGUMENT["narrow"]}, (2,), (3,), range(9)))
    seen = [
        (program.setup[-1].args[1:], step.args)
        for part in range(scope.parts)
        for program in scope.programs(part)
        for step in program.body
    ]
    assert scope.parts > 1
    assert len(seen) == len(set(seen)) == 9 * 9 * (4 * 9 * 6 + 2 * 3 * 3)


def test_no_step_is_lost_behind_an_earlier_one():
    programs = [program for part in (0, 1) for program in DEFAULT.programs(part)]
    assert programs
    for program in programs:
        trace = record(program)
        assert len(trace.calls[0]) == len(program.body) + 1


def test_shapes_holding():
    assert shapes_holding(4, 2, 0) == [(4,), (1, 4), (2, 2), (4, 1)]
    assert shapes_holding(0, 2, 1) == [(0,), (0, 0), (0, 1), (1, 0)]


def test_the_full_scope_states_its_bound_and_keeps_to_it():
    assert "rank 0 to 3, sizes 1 to 4, strides 0 to 12" in FULL.bound
    for program in FULL.programs(1, ["view"]):
        sizes = program.setup[-1].args[1]
        assert [step.args[1] for step in program.body] == shapes_holding(prod(sizes), 4, 4)
