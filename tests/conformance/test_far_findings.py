"""Faults that need a size, a rank, a wide value, threads or a third call."""

from pathlib import Path

import pytest
import torch

from benchmarks.faults.planting import all_faults
from stridecheck.conformance.harness.findings import Failure
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.reduction import Goal
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.workers import jobs
from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.programs.moments import step_before
from stridecheck.conformance.programs.subject import TargetSubject
from stridecheck.conformance.targets.loading import load
from stridecheck.conformance.targets.target import Target
from stridecheck.reference_impl.program.parser import parse
from stridecheck.reference_impl.program.trace import record
from stridecheck.strategies.choices import seeded
from stridecheck.strategies.selection import choose_vocabulary
from tests import forked

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FAULTS = {fault.name.partition(":")[2]: fault for fault in all_faults(["reaching"])}
FILE = Path(__file__).parents[2] / "benchmarks/faults/reaching.py"


def driver_with(**ops):
    return TargetSubject(load("eager")._replace(name="mine", target=Target(library=torch, ops=ops)))


def reduced(driver, source):
    program = parse(source)
    failure = Failure(program, jobs.diverges(driver, program))
    return driver.write_up(jobs.reduce(driver, failure, Goal()))


@pytest.mark.parametrize("name", FAULTS)
def test_the_witness_shows_the_fault_and_passes_on_eager(name):
    fault = FAULTS[name]
    assert jobs.diverges(TargetSubject(load(fault.name)), fault.witness).kind == fault.kind
    assert jobs.diverges(TargetSubject(load("eager")), fault.witness) is None


@pytest.mark.parametrize(("least", "most"), [(4097, 4097), (3000, 3050)])
def test_a_size_comes_down_to_near_its_threshold_and_the_finding_says_so(least, most):
    driver = driver_with(neg=lambda x: -x + (x.numel() >= least))
    finding = reduced(driver, "x = torch.arange(9000).view(90, 100).t()\ny = -x")
    [size] = finding.expected_tensors[0].shape
    assert least <= size <= most
    assert f"{size:,} elements" in finding.needs
    assert len(finding.script) < 2000


def test_a_fault_that_needs_no_size_loses_it():
    driver = driver_with(neg=lambda x: -x + (not x.is_contiguous()))
    finding = reduced(driver, "x = torch.arange(9000).view(90, 100).t()\ny = -x")
    assert (finding.needs, finding.expected_tensors[0].shape) in (("", (2,)), ("", (2, 2)))


def test_values_that_an_op_needs_do_not_hold_a_size_up():
    whole_moduli = ", ".join(["3 + 4j", "1j", "-2"][n % 3] for n in range(127))
    source = f"""
x = torch.tensor([{whole_moduli}]).repeat(9)
def program(x):
    return x.abs()
program(x)"""
    assert reduced(driver_with(abs=lambda x: x.abs() + 1), source).needs == ""


def test_only_a_large_case_gets_more_threads_and_more_time():
    threads, usual = [], torch.get_num_threads()
    driver = driver_with(neg=lambda x: threads.append(torch.get_num_threads()) or -x)
    torch.set_num_threads(1)
    try:
        for size in (8, 40_000, 8):
            assert jobs.diverges(driver, parse(f"-torch.arange({size})")) is None
    finally:
        torch.set_num_threads(usual)
    assert threads == [1, 3, 1]
    heartbeat = Heartbeat()
    with heartbeat.patient(1e9):
        heartbeat.renew()
        assert 0 < heartbeat.busy_for < 1e-6


def test_a_stray_write_into_a_gap_of_a_large_storage_is_seen():
    def fill_(x, value):
        x.as_strided((1,), (1,), 4001).zero_()
        return x.fill_(value)

    found = jobs.diverges(driver_with(fill_=fill_), parse("torch.arange(5000)[::2].fill_(7)"))
    assert (found.kind, type(found.expected)) == ("value", list)


def looks(steps):
    chain = "".join(f"v{n} = x[{n % 3}:]\nv{n}.add_(1)\n" for n in range(steps))
    trace = record(parse("x = torch.arange(6)\n" + chain))
    return sum(len(moment.seen) for moment in trace.calls[0])


def test_ten_times_the_views_and_writes_take_ten_times_the_looks():
    assert looks(500) <= 10 * looks(50)


def test_damage_to_a_bystander_is_seen_at_the_end_of_a_long_case():
    made = []
    driver = driver_with(
        clone=lambda x: made.append(x.clone()) or made[-1],
        zero_=lambda x: (made[0].zero_(), x.zero_())[1],
    )
    source = "x = torch.arange(1, 4)\ny = x.clone()\n" + "x.add_(1)\n" * 40 + "x.zero_()"
    assert jobs.diverges(driver, parse(source)).names == ("y",)


def test_a_search_blames_the_write_and_not_the_step_at_which_its_damage_shows():
    made = []
    driver = driver_with(
        clone=lambda x, **named: made.append(x.clone(**named)) or made[-1],
        zero_=lambda x: ([y.add_(1) for y in made], x.zero_())[1],
    )
    vocabulary = choose_vocabulary(["clone", "zero_", "t"], dtypes=["int64"])
    blamed = []
    for seed in range(40):
        made.clear()
        case = OpByOp().generate(seeded(str(seed)), vocabulary)
        [found] = driver.check([case], Tally())
        blamed += [step_before(found, case.trace).op] if found else []
    assert (len(blamed) > 5, set(blamed)) == (True, {"zero_"})


@pytest.mark.sampled(1)
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "ops", "needs"),
    [
        ("add_loses_a_threads_last_element", "add", "32,769 elements"),
        ("flip_has_six_loops", "flip", "7 dimensions"),
        ("cat_of_longs_goes_through_ints", "cat", "values past"),
    ],
)
def test_a_run_finds_it_and_the_case_and_the_script_show_it(command, monkeypatch, name, ops, needs):
    monkeypatch.setenv("PYTHONPATH", str(FILE.parents[2]))
    target = ("--target", f"{FILE}:{name}")
    ran = command("run", *target, "--ops", ops, "--examples", 64, "--seed", 1, "--jobs", 1)
    finding = ran.findings[0]
    assert (ran.status, needs in finding["needs"]) == (1, True)
    assert command("replay", Path("stridecheck-report", finding["case"]), *target).status == 1
    shown = forked.script(Path("stridecheck-report", finding["repro"]))
    assert (shown.returncode, shown.stderr, len(shown.stdout) < 1000) == (1, "", True)


@pytest.mark.slow
def test_a_fault_of_a_reused_dynamic_graph_keeps_its_three_calls():
    driver = TargetSubject(load("benchmarks.faults.reaching:dynamic_graph_keeps_its_first_result"))
    inputs = "".join(f"x{size} = torch.arange({size})\n" for size in (2, 3, 4))
    source = f"{inputs}def program(x):\n    return x + 1\nprogram(x2)\nprogram(x3)\nprogram(x4)"
    assert reduced(driver, source).needs.startswith("3 calls")
