import json
from pathlib import Path

import pytest

from stridecheck.conformance.calls.samples.spec import SampleSpec
from stridecheck.conformance.harness.triage.baseline import Addition, Baseline, Entry, load_baseline
from stridecheck.conformance.harness.triage.judge import Judge
from stridecheck.conformance.programs.spec import TargetSpec
from stridecheck.conformance.targets.loading import BUILT_IN
from stridecheck.reports.record import Report, TargetRun

SEARCH = ("run", "--target", "planted.py", "--ops", "transpose", "--examples", 48, "--jobs", 1)
WITH_OFFSET = "if x.storage_offset() and x.numel() and x.dtype == torch.int64: return y + 1\n"
WITH_RANK_3 = "if x.dim() == 3 and x.numel() and x.dtype == torch.int64: return y + 1\n"
FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.fixture
def search(command, planted):
    def run(faults, *more, seed=0):
        planted(faults or "pass")
        return command(
            *SEARCH, "--dtypes", "int64", "--seed", seed, "--baseline", "known.json", *more
        )

    assert run(WITH_OFFSET, "--update-baseline").status == 0
    return run


def entries():
    return json.loads(Path("known.json").read_text())["targets"]["planted.py"]


@pytest.mark.slow
def test_an_entry_excuses_its_bug_and_no_other_and_is_reported_once_fixed(search):
    ran = search(WITH_OFFSET + WITH_RANK_3, seed=1)
    assert (ran.status, {f["status"] for f in ran.findings}) == (1, {"known", "new"})
    assert [f["id"] for f in ran.findings if f["status"] == "known"] == [entries()[0]["id"]]
    ran = search("")
    assert (ran.status, "fixed" in ran.out.lower()) == (0, True)


def test_a_known_case_that_fails_in_another_way_is_new(command, planted):
    words = (*SEARCH, "--dtypes", "int64", "--seed", 0, "--baseline", "known.json")
    planted("if x.dim() == 2 and x.shape[0] > 1: return y.flip(0)")
    command(*words, "--update-baseline")
    planted("if x.dim() == 2 and x.shape[0] > 1: return y.fill_(0)")
    ran = command(*words, "--ops", "t", "--skip-ops", "transpose")
    assert {entry["state"] for entry in ran.report["targets"][0]["baseline"]} >= {"changed"}
    assert (ran.status, {f["kind"] for f in ran.findings if f["status"] == "new"}) == (1, {"value"})
    assert "now failing in another way" in ran.out


@pytest.mark.slow
def test_a_bug_with_all_that_an_entry_needs_and_more_is_new(command, planted):
    """The known bug needs a size that no trait names, so its cause covers every other."""
    words = (*SEARCH, "--dtypes", "int64", "--seed", 1, "--baseline", "known.json")
    known = "if x.shape == (2,): return y + 1\n"
    planted(known)
    command(*words, "--update-baseline")
    assert command(*words).status == 0
    planted(known + "if x.dim() == 3 and x.numel(): return y + 1")
    ran = command(*words)
    assert (ran.status, {f["status"] for f in ran.findings}) == (1, {"known", "new"})


@pytest.mark.slow
def test_an_entry_in_a_plainer_dtype_excuses_a_search_of_another(command, planted):
    planted("if x.storage_offset(): return y.clone()")
    words = (*SEARCH, "--seed", 0, "--baseline", "known.json")
    command(*words, "--dtypes", "int64", "--update-baseline")
    ran = command(*words, "--dtypes", "float32")
    assert (ran.status, max(finding["count"] for finding in ran.findings) > 1) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "state"), [("pass", "not checked"), (WITH_OFFSET, "stands")])
def test_a_timed_run_replays_an_entry_when_it_needs_it(
    search, command, planted, monkeypatch, fault, state
):
    monkeypatch.setattr(Judge, "replay", lambda *_: None)  # as if its turn never came
    planted(fault)
    words = ("--ops", "transpose", "--dtypes", "int64", "--time", 2, "--seed", 0, "--jobs", 1)
    ran = command("run", "--target", "planted.py", "--baseline", "known.json", *words)
    assert [entry["state"] for entry in ran.report["targets"][0]["baseline"]] == [state]
    assert [f["status"] for f in ran.findings] == ["known"] * (state == "stands")


def test_a_bug_that_many_tests_meet_gets_one_entry_with_its_shortest_case(folder):
    found = [
        Addition(bug, Entry("id", "value", "", (case,)))
        for bug, case in (("one", "longer"), ("one", "short"), ("another", "its own"))
    ]
    Baseline(place="new.json").update(Report({}, [TargetRun("t")]), {"t": found})
    kept = [(entry.id, *entry.case) for entry in load_baseline("new.json").targets["t"]]
    assert kept == [("id", "short"), ("id-2", "its own")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_1_opens_however_it_was_saved(tmp_path, encoding):
    text = (FIXTURES / "baseline-format-1.json").read_text()
    (tmp_path / "saved.json").write_text(text, encoding, newline="\r\n")
    [entry] = load_baseline(str(tmp_path / "saved.json")).targets["demo:expand-is-repeat"]
    [step, *_] = entry.example(TargetSpec("")).body
    assert (entry.kind, entry.note, step.op) == ("aliasing", "A demo.", "expand")


def test_the_builtin_baseline_parses_and_excuses_nothing_on_eager():
    baseline = load_baseline("builtin")
    assert set(baseline.targets) == {*BUILT_IN, "torch"} - {"eager", "device", "demo"}
    for name, listed in baseline.targets.items():
        spec = SampleSpec(name) if name == "torch" else TargetSpec(name)
        assert all(spec.owns(entry.case) and entry.example(spec) for entry in listed)
