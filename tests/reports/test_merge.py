import copy
import random

import pytest

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.merge import add_run, fold, merge
from stridecheck.reports.record import BaselineEntryStatus, OpTally, Report, TargetRun
from stridecheck.reports.verdict import Verdict, overall


def shard(index, total=4, *, seed=1, torch="2.13.0", steps=10, partial=False, **fields):
    ops = {"view": OpTally(steps, 1, layouts={"permuted": 2})}
    shards = ((index, total),) if index else ()
    run = TargetRun("t", programs=steps, ops=ops, seeds=(seed,), shards=shards, **fields)
    return Report({"torch": torch}, [run], partial=partial)


def test_equal_causes_add_up_and_keep_the_smallest_example(make_finding):
    (found,) = fold([make_finding("t", steps=3, count=2), make_finding("t", steps=1)])
    assert (found.count, found.steps) == (3, 1)


def test_a_narrower_cause_folds_into_the_general_one(make_finding):
    general = make_finding("t", steps=2)
    (found,) = fold([make_finding("view", "t"), general])
    assert (found.id, found.source, found.count) == (general.id, general.source, 2)


def test_statuses_stay_apart_but_flaky_joins_confirmed(make_finding):
    statuses = ("flaky", "known", "new")
    folded = fold(make_finding("t", status=status) for status in statuses)
    assert [(f.status, f.count) for f in folded] == [("new", 2), ("known", 1)]
    folded = fold([make_finding("t", status="flaky"), make_finding("t", "view")])
    assert [f.status for f in folded] == ["new", "flaky"]


def test_the_worst_comes_first(make_finding):
    findings = [
        make_finding("t", kind="crash", status="known"),
        make_finding("t", kind="stride"),
        make_finding("t", kind="value"),
    ]
    assert fold(findings) == findings[::-1]


@pytest.mark.parametrize("seed", range(40))
def test_folding_ignores_order_and_grouping(make_finding, seed):
    rng = random.Random(seed)
    findings = [
        make_finding(
            *rng.sample("abcde", rng.randint(1, 4)),
            steps=rng.randint(1, 3),
            status=rng.choice(["new", "new", "known", "flaky"]),
            note=rng.choice("xy"),
        )
        for _ in range(16)
    ]
    whole = fold(findings)
    rng.shuffle(findings)
    quarters = [fold(findings[at::4]) for at in range(4)]
    assert fold(fold(quarters[0] + quarters[1]) + quarters[2] + quarters[3]) == whole
    assert sum(finding.count for finding in whole) == 16


def test_adding_a_run_leaves_it_alone():
    block = shard(1).targets[0]
    before, total = copy.deepcopy(block), TargetRun("t")
    add_run(total, block)
    add_run(total, block)
    assert total.ops == {"view": OpTally(20, 2, layouts={"permuted": 4})}
    assert block == before


def test_shards_on_different_hardware_join():
    merged = merge(shard(at, environment={"cpu": f"model {at % 2}"}) for at in range(1, 5))
    (run,) = merged.targets
    assert (run.steps, run.environment["cpu"]) == (40, "model 0; model 1")
    assert overall(merged) is Verdict.CONFORMS


def test_torch_versions_stay_apart_however_often_merged():
    merged = merge([merge([shard(1), shard(1, torch="2.5.1")]), shard(2)])
    columns = [(run.environment["torch"], run.steps) for run in merged.targets]
    assert columns == [("2.13.0", 20), ("2.5.1", 10)]


def test_missing_shards_are_named_for_each_seed():
    merged = merge([shard(2, 6), shard(1, 2, seed=7), shard(2, 2, seed=8)])
    gaps = ["1, 3-6 of 6 (seed 1)", "2 of 2 (seed 7)", "1 of 2 (seed 8)"]
    assert merged.targets[0].missing_shards == gaps
    assert overall(merged) is Verdict.PARTIAL


def test_a_repeat_is_counted_once(make_finding):
    first = shard(1, findings=[make_finding("t")])
    for reports in ([first, shard(2), first], [first, merge([first, shard(2)])]):
        (run,) = merge(reports).targets
        assert (run.steps, run.findings[0].count) == (20, 1)
    assert merge([shard(None), shard(None)]).targets[0].steps == 10


def test_other_searches_are_not_repeats():
    assert merge([shard(1), shard(1, seed=2)]).targets[0].steps == 20
    assert merge([shard(None), shard(None, steps=3)]).targets[0].steps == 13


def test_a_rerun_replaces_an_interrupted_shard_but_no_finding_is_lost(make_finding):
    interrupted = shard(1, steps=3, partial=True, findings=[make_finding("t")])
    merged = merge([interrupted, shard(1)])
    assert (merged.partial, merged.targets[0].steps) == (False, 10)
    assert len(merged.targets[0].findings) == 1
    assert merge([interrupted, shard(2)]).partial


def test_sums_that_overlap_are_refused():
    with pytest.raises(BadInput, match="counted twice"):
        merge([merge([shard(1), shard(2)]), merge([shard(2), shard(3)])])


def test_an_entry_that_stands_anywhere_is_not_fixed():
    states = ("fixed", "stands", "not checked")
    reports = [shard(at, baseline=[BaselineEntryStatus("a", s)]) for at, s in enumerate(states, 1)]
    assert merge(reports).targets[0].baseline == [BaselineEntryStatus("a", "stands")]


@pytest.mark.parametrize(
    ("steps", "status", "partial", "verdict"),
    [
        (5, "known", False, "conforms"),
        (5, "flaky", True, "partial"),
        (0, "tolerated", True, "nothing checked"),
        (0, "new", True, "diverges"),
        (5, "reference", False, "diverges"),
    ],
)
def test_verdicts(make_finding, steps, status, partial, verdict):
    findings = [make_finding("t", status=status)]
    assert overall(shard(None, steps=steps, partial=partial, findings=findings)) == verdict


def test_no_target_is_no_pass():
    assert overall(merge([])) is Verdict.NOTHING_CHECKED
