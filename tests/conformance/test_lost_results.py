"""However a run ends, what it did is in the report."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from stridecheck.conformance.harness import search

DEMO = ("--target", "demo:transpose-is-view")
SEARCH = ("--ops", "transpose", "--examples", "16", "--seed", "0", "--jobs", "1")
WRONG = "if x.numel() and x.dtype == torch.int64: return y + 1"


@pytest.mark.slow
def test_a_closed_pipe_does_not_stop_the_run(folder):
    reader, writer = os.pipe()
    os.close(reader)
    words = [sys.executable, "-m", "stridecheck", "run", *DEMO, *SEARCH]
    assert subprocess.run(words, stdout=writer, stderr=writer, check=False).returncode == 1
    assert (
        subprocess.run([*words, "--nope"], stdout=writer, stderr=writer, check=False).returncode
        == 2
    )
    os.close(writer)
    report = json.loads(Path("stridecheck-report/report.json").read_text())
    assert (report["verdict"], report["partial"]) == ("diverges", False)


def test_a_fault_in_the_second_adapter_keeps_the_first_targets_findings(command, planted):
    ran = command("run", *DEMO, "--target", planted("mistake"), *SEARCH)
    assert (ran.status, "NameError" in ran.err, ran.report["partial"]) == (2, True, True)
    assert [finding["status"] for finding in ran.findings] == ["new"]


def test_a_bug_of_ours_keeps_what_was_found(command, monkeypatch):
    explore = search.Search.explore

    def once(self, block):
        assert not self.ledger.lines(), "a bug"
        explore(self, block)

    monkeypatch.setattr(search.Search, "explore", once)
    ran = command("run", *DEMO, *SEARCH)
    assert (ran.status, "a bug in stridecheck" in ran.err, ran.report["partial"]) == (2, True, True)
    assert {finding["status"] for finding in ran.findings} == {"unconfirmed"}


def test_a_target_that_no_longer_loads_keeps_its_findings(command, planted):
    target = planted(f"open('planted.py', 'w').write('mistake')\n{WRONG}")
    ran = command("run", "--target", target, *SEARCH, "--dtypes", "int64")
    assert (ran.status, ran.findings[0]["kind"]) == (2, "value")
    assert "replay the case" in ran.findings[0]["script"]


def test_a_target_that_never_loads_leaves_an_earlier_report(command):
    before = command("run", *DEMO, *SEARCH).report
    after = command("run", *DEMO, "--target", "nonesuch", *SEARCH)
    assert (after.status, after.report) == (2, before)


@pytest.mark.slow
def test_a_step_that_the_deadline_cuts_off_is_no_pass(command, planted):
    target = planted(
        "transpose.n = getattr(transpose, 'n', 0) + 1\nif transpose.n > 300: time.sleep(600)"
    )
    ran = command(
        "run", "--target", target, "--ops", "transpose", "--time", 3, "--timeout", 600, "--jobs", 1
    )
    assert ran.status == 2
    assert "give it more time" in ran.out


@pytest.mark.parametrize(("more", "status"), [((), 2), (("--fail-on", "never"), 0)])
def test_a_failure_that_there_was_no_time_to_triage_is_no_pass(
    command, planted, monkeypatch, more, status
):
    def too_slow(*_):
        raise search.OutOfTime

    monkeypatch.setattr(search.Judge, "judge", too_slow)
    ran = command(
        "run",
        "--target",
        planted(WRONG),
        "--ops",
        "transpose",
        "--dtypes",
        "int64",
        "--time",
        60,
        *more,
    )
    [target] = ran.report["targets"]
    assert (ran.status, ran.findings, target["untriaged"] > 0) == (status, [], True)
    assert "were not triaged" in ran.out


def test_every_shard_gets_programs_and_an_empty_one_merges(command):
    ran = command("run", "--examples", 2000, "--seed", 1, "--shard", "19/20")
    assert (ran.status, ran.report["targets"][0]["programs"]) == (0, 100)
    for shard in (1, 2, 3):
        few = ("--examples", 2, "--ops", "t", "--seed", 1, "--shard", f"{shard}/3")
        assert command("run", *few, "--out", f"part{shard}").status == 0
    assert command("report", "part1").status == 2
    merged = command("report", "part1", "part2", "part3")
    assert (merged.status, merged.report["targets"][0]["programs"]) == (0, 2)
