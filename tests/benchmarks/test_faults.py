import ast
import inspect
from dataclasses import replace

import pytest

from benchmarks.faults.planting import all_faults, held_out
from conformance.checking import Subject, Tally, check
from conformance.checking.cases import traced
from conformance.loading import load
from conformance.running.bench import Bench
from conformance.running.options import Options
from conformance.running.serving import follow_torch
from conformance.running.sources import Seeded
from reference_impl.registry import OPS, Family
from reports.record import KINDS
from strategies.vocabulary import choose_vocabulary

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FAULTS = all_faults()
FATAL = [fault for fault in FAULTS if fault.kind in ("crash", "hang")]


def each(faults):
    return pytest.mark.parametrize("fault", faults, ids=lambda fault: fault.name.partition(":")[2])


def divergences(loaded, cases):
    subject = Subject(loaded)
    follow_torch(subject.environment())
    return [found for found in check(subject, list(cases), Tally()) if found]


def test_the_faults_cover_every_family_and_kind_and_most_need_several_conditions():
    assert len(FAULTS) >= 60
    assert len(held_out()) == len(FAULTS) // 3
    assert {OPS[fault.op].family for fault in FAULTS} == set(Family)
    assert {fault.kind for fault in FAULTS} == set(KINDS)
    assert sum(fault.conditions > 1 for fault in FAULTS) >= len(FAULTS) / 2


@each(FAULTS)
def test_eager_passes_the_witness(fault):
    case = traced(fault.witness, whole=False)
    assert not case.trace.unspecified
    assert not divergences(load("eager"), [case])


@each([fault for fault in FAULTS if fault not in FATAL])
def test_the_witness_shows_the_fault(fault):
    [found] = divergences(load(fault.name), [traced(fault.witness, whole=False)])
    assert found.kind == fault.kind


@pytest.mark.slow
@each(FATAL)
def test_the_witness_ends_the_process(fault):
    with Bench(fault.name, Options(timeout=1)) as bench:
        assert bench.examine(fault.witness)[1].cause.kind == fault.kind


@pytest.mark.slow
@each(FAULTS)
def test_without_its_if_the_op_conforms(fault):
    """Otherwise a search could be credited with finding a slip in the wrapper."""
    wrong = fault.ops[fault.op]
    tree = ast.parse(inspect.getsource(wrong))
    [function] = tree.body
    [branch] = [statement for statement in function.body if isinstance(statement, ast.If)]
    branch.body, function.decorator_list = [ast.Pass()], []
    scope = dict(wrong.__globals__)
    exec(compile(ast.fix_missing_locations(tree), fault.name, "exec"), scope)
    mended = replace(fault, ops={fault.op: scope[function.name]})
    cases = Seeded(0, choose_vocabulary([fault.op])).cases(range(40), whole=False)
    assert not divergences(load(fault.name)._replace(target=mended), cases)
