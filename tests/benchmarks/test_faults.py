import ast
import inspect
from contextlib import closing
from dataclasses import replace

import pytest

from benchmarks.faults.planting import all_faults, held_out
from stridecheck.conformance.harness.settings.schema import Settings
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.workers.main_loop import follow_torch
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.programs.search.sources import Seeded
from stridecheck.conformance.programs.spec import TargetSpec
from stridecheck.conformance.programs.subject import TargetSubject
from stridecheck.conformance.targets.loading import load
from stridecheck.reference_impl.registry import OPS, Family
from stridecheck.reports.record import KINDS
from stridecheck.strategies.selection import choose_vocabulary

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FAULTS = all_faults()
FATAL = [fault for fault in FAULTS if fault.kind in ("crash", "hang")]


def each(faults):
    return pytest.mark.parametrize("fault", faults, ids=lambda fault: fault.name.partition(":")[2])


def divergences(loaded, cases):
    driver = TargetSubject(loaded)
    follow_torch(driver.empty_run().environment)
    return [found for found in driver.check(list(cases), Tally()) if found]


def test_the_faults_cover_every_family_and_kind_and_most_need_several_conditions():
    assert len(FAULTS) >= 60
    assert len(held_out()) == len(FAULTS) // 3
    assert {OPS[fault.op].family for fault in FAULTS} == set(Family)
    assert {fault.kind for fault in FAULTS} == set(KINDS)
    assert sum(fault.conditions > 1 for fault in FAULTS) >= len(FAULTS) / 2


@each(FAULTS)
def test_eager_passes_the_witness(fault):
    case = OpByOp().prepare(fault.witness)
    assert not case.trace.unspecified
    assert not divergences(load("eager"), [case])


@each([fault for fault in FAULTS if fault not in FATAL])
def test_the_witness_shows_the_fault(fault):
    [found] = divergences(load(fault.name), [OpByOp().prepare(fault.witness)])
    assert found.kind == fault.kind


@pytest.mark.slow
@each(FATAL)
def test_the_witness_ends_the_process(fault):
    with closing(Pool(TargetSpec(fault.name, Settings(timeout=1)))) as pool:
        assert pool.examine(fault.witness)[1].cause.kind == fault.kind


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
    cases = Seeded(0, choose_vocabulary([fault.op])).cases(range(40), OpByOp())
    assert not divergences(load(fault.name)._replace(target=mended), cases)
