"""Reducing, confirming, deaths and time, whatever the checker."""

import pytest

from stridecheck.conformance.harness import search as searching
from stridecheck.conformance.harness.interface import Layer, Likeness
from stridecheck.reports.merge import merge
from stridecheck.reports.verdict import Excuse, exit_status
from tests.harness.toy import TRAITS, ToySpec, die


def when(trait, then=lambda: 1):
    return lambda numbers, seen: TRAITS[trait](numbers) and then()


def once(act):
    acts = [act]
    return lambda: acts and acts.pop()()


def test_a_right_subject_passes(search):
    ran = search()
    assert (ran.status, ran.found, ran.run.programs, ran.run.steps) == (0, [], 64, 64)


def test_many_failures_of_one_bug_are_one_reduced_finding(search):
    ran = search(when("large"))
    assert (ran.status, ran.found) == (1, [("value", "new", "add 8")])
    assert ran.run.findings[0].count > 10


def test_jobs_and_shards_change_nothing(search):
    def summary(report):
        [run] = report.targets
        return run.programs, run.ops, [(f.id, f.count, f.source) for f in run.findings]

    def fault(numbers, seen):
        return TRAITS["negative"](numbers) or (TRAITS["long"](numbers) and "shape")

    whole = summary(search(fault).report)
    assert len(whole[2]) == 2
    assert summary(search(fault, jobs=2).report) == whole
    assert summary(merge([search(fault, shard=(n, 4)).report for n in (1, 2, 3, 4)])) == whole


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("kind", ["crash", "hang"])
def test_a_death_is_a_reduced_finding_and_the_run_goes_on(search, kind, batch):
    ran = search(when("negative", lambda: die(kind)), batch)
    assert (ran.status, ran.found, ran.run.programs) == (1, [(kind, "new", "add -1")], 64)


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize(("act", "kind"), [(lambda: 1, "value"), (die, "crash")])
def test_what_happens_only_once_fails(search, batch, act, kind):
    ran = search(when("large", once(act)), batch)
    [finding] = ran.run.findings
    assert (ran.status, ran.found[0][:2], finding.repeats_after) == (1, (kind, "not repeated"), 0)


def test_what_needs_an_earlier_example_is_kept_with_it(search):
    ran = search(lambda numbers, seen: 12 in numbers and any(-3 in each for each in seen[:-1]))
    [finding] = ran.run.findings
    [earlier] = finding.program["ran_before"]
    assert (ran.status, finding.status, finding.repeats_after) == (1, "not repeated", 1)
    assert -3 in earlier


@pytest.mark.parametrize(("times", "status", "word"), [(1, 0, "flaky"), (2, 1, "not repeated")])
def test_only_a_lone_timeout_is_forgiven(search, times, status, word):
    hangs = [once(lambda: die("hang")) for _ in range(times)]
    faults = [when(trait, hang) for trait, hang in zip(("negative", "large"), hangs)]
    ran = search(lambda *given: any(fault(*given) for fault in faults))
    assert (ran.status, {f.status for f in ran.run.findings}) == (status, {word})


def test_a_hang_takes_only_the_examples_like_it_out_of_the_search(search):
    hangs = when("negative", lambda: die("hang"))
    ran = search(lambda numbers, seen: hangs(numbers, seen) or TRAITS["large"](numbers))
    assert ran.found == [("hang", "new", "add -1"), ("value", "new", "add 8")]
    assert ran.run.ops["add"].not_checked > 0


@pytest.mark.parametrize(
    ("layers_fault", "status", "allow", "outcome"),
    [
        (when("large"), None, None, (1, "new", "below")),
        (when("large"), None, "inherited", (0, "inherited", "below")),
        (when("large", lambda: 2), None, "inherited", (1, "new", "")),
        (when("negative"), None, "inherited", (1, "new", "")),
        (when("large"), "inherited", None, (0, "inherited", "below")),
        (when("large"), "reference", None, (1, "reference", "")),
    ],
)
def test_whose_bug_it_is(search, layers_fault, status, allow, outcome):
    layer = Layer("below", ToySpec("below", fault=layers_fault), status, Likeness.IDENTICAL)
    ran = search(
        lambda numbers, seen: numbers[1:] == () and when("large")(numbers, seen),
        1,
        (layer,),
        allow=allow,
    )
    [finding] = ran.run.findings
    assert (ran.status, finding.status, finding.also_on) == outcome


def test_a_failure_that_there_was_no_time_to_triage_is_no_pass(search, monkeypatch):
    def too_slow(*_):
        raise searching.OutOfTime

    monkeypatch.setattr(searching.Judge, "judge", too_slow)
    ran = search(when("large"), time=60)
    assert (ran.status, ran.found, ran.run.untriaged > 0) == (2, [], True)
    assert exit_status(ran.report, Excuse.NEVER) == 0


def test_a_timed_search_ends_in_time(search):
    ran = search(when("large"), time=0.3)
    assert (ran.status, ran.run.programs > 64, ran.found) == (1, True, [("value", "new", "add 8")])
