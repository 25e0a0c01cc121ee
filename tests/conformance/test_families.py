"""`family:NAME` in --ops and --skip-ops."""

import pytest

from stridecheck.reference_impl.registry import OPS, Family
from stridecheck.strategies.selection import choose_vocabulary

IMMUTABLE = """
import torch
from stridecheck import Target

def compiled(program):
    def call(*inputs):
        result = program(*inputs)
        assert not any(x._version for x in inputs), "an input was changed"
        return result
    return call

target = Target(library=torch, compile=compiled)
"""
LACKING = """
import torch
from stridecheck import Target
target = Target(library=torch, ops=dict.fromkeys({}))
"""
FEW = ("--examples", 60, "--seed", 1, "--jobs", 1)


def test_a_family_is_apart_from_the_op_of_its_name():
    assert choose_vocabulary(["view"]).searched == ("view",)
    views = {name for name, op in OPS.items() if op.family is Family.VIEW}
    assert set(choose_vocabulary(["family:view"], ["t"]).searched) == views - {"t"}
    assert {"fill_", "sin_"} <= set(choose_vocabulary(["family:write"]).searched)


@pytest.mark.slow
def test_two_families_leave_out_every_mutation(command, folder):
    run = ("run", "--target", folder("mine.py", IMMUTABLE), "--seed", 1, "--jobs", 1)
    assert (
        command(*run, "--examples", 300, "--skip-ops", "family:write,family:restride").status == 0
    )
    assert command(*run, "--examples", 10, "--ops", "add", "--dtypes", "int64").status == 1


def test_an_adapter_can_leave_them_out_itself(command, folder):
    ops = "ops={'family:write': None, 'family:restride': None}, compile"
    run = ("run", "--target", folder("mine.py", IMMUTABLE.replace("compile=", f"{ops}=")), *FEW)
    ran = command(*run)
    assert (ran.status, "t_" in ran.report["targets"][0]["missing_ops"]) == (0, True)


@pytest.mark.parametrize(("lacked", "status"), [(["equal"], 0), (["equal", "is_contiguous"], 2)])
def test_a_family_bars_a_pass_only_if_none_of_it_was_checked(command, folder, lacked, status):
    target = folder("mine.py", LACKING.format(lacked))
    ran = command("run", "--target", target, "--ops", "t,family:check", *FEW)
    assert (ran.status, "for family:check, which" in ran.out) == (status, bool(status))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("run --ops family:views", "unknown family 'views'; did you mean 'view'?"),
        ("run --skip-ops family:", "choose from create, write"),
        ("run --ops family:view --skip-ops family:view", "no op is left"),
        ("run --allow all", '--allow must be "inherited"'),
    ],
)
def test_a_wrong_name_is_one_message(command, words, said):
    ran = command(*words.split())
    assert (ran.status, said in ran.err) == (2, True), ran.err
