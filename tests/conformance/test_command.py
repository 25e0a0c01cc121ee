import json
from pathlib import Path

import pytest

from stridecheck.cli import COMMANDS, main
from stridecheck.conformance.targets.loading import expand

DEMOS = expand(["demos"])


def test_eager_conforms_and_the_report_says_what_was_covered(command):
    ran = command("run", "--examples", 400, "--jobs", 1)
    [target] = ran.report["targets"]
    assert (ran.status, target["programs"], target["findings"]) == (0, 400, [])
    assert target["steps"] == sum(tally["compared"] for tally in target["ops"].values()) > 2000
    assert target["ops"]["view"]["raised"] > 0
    assert {"contiguous", "permuted", "gapped"} <= set(target["ops"]["view"]["layouts"])
    assert f"seed {target['seeds'][0]}" in ran.out


@pytest.mark.sampled(2)
@pytest.mark.slow
@pytest.mark.parametrize("demo", DEMOS)
def test_the_first_quarter_of_a_default_run_catches_each_demo(command, demo):
    ran = command("run", "--target", demo, "--examples", 500, "--seed", 0, "--jobs", 1)
    assert ran.status == 1
    assert "deliberately wrong" in ran.out
    assert {finding["status"] for finding in ran.findings} == {"new"}
    assert max(finding["steps"] for finding in ran.findings) <= 3
    for finding in ran.findings:
        case = Path("stridecheck-report", finding["case"])
        replayed = command("replay", case, "--target", demo)
        assert (replayed.status, finding["kind"] in replayed.out) == (1, True)
        assert command("replay", case).status == 0


@pytest.mark.slow
def test_jobs_and_shards_change_nothing(command):
    def summary(*more):
        [target] = command(*more).report["targets"]
        found = [(f["id"], f["count"], f["source"]) for f in target["findings"]]
        return target["programs"], target["ops"], found

    search = ("run", "--target", "demo:transpose-is-view", "--examples", 64, "--seed", 7)
    whole = summary(*search, "--jobs", 1)
    assert whole[2]
    assert summary(*search, "--jobs", 2) == whole
    for shard in range(1, 5):
        command(*search, "--jobs", 1, "--shard", f"{shard}/4", "--out", f"part{shard}")
    assert summary("report", "part1", "part2", "part3", "part4") == whole


def test_a_clean_shard_passes_and_a_merge_that_lacks_one_does_not(command):
    assert command("run", "--examples", 32, "--seed", 1, "--shard", "1/2", "--out", "a").status == 0
    merged = command("report", "a")
    assert (merged.status, "2 of 2" in merged.out) == (2, True)


@pytest.mark.parametrize(("fail_on", "status"), [("never", 0), ("value", 0), ("aliasing", 1)])
def test_fail_on_sets_the_mildest_kind_that_fails(command, fail_on, status):
    search = ("--target", "demo:expand-is-repeat", "--ops", "expand", "--examples", 16, "--seed", 0)
    ran = command("run", *search, "--fail-on", fail_on, "--jobs", 1)
    assert ran.status == status
    assert "aliasing" in {finding["kind"] for finding in ran.findings}


def test_a_timed_run_stops(command):
    ran = command("run", "--time", 1, "--jobs", 1)
    assert (ran.status, ran.report["targets"][0]["programs"] > 0) == (0, True)


@pytest.mark.slow
def test_exhaust_states_its_bound_and_can_fail(command):
    clean = command("exhaust", "--ops", "t", "--jobs", 1)
    assert (clean.status, "strides" in clean.out) == (0, True)
    assert clean.report["targets"][0]["ops"]["t"]["compared"] > 100
    wrong = command("exhaust", "--ops", "clone", "--target", "demo:clone-is-contiguous")
    assert wrong.status == 1


def test_replay_says_when_a_case_is_unspecified(command, folder):
    case = folder("case.py", "import torch\nx = torch.arange(0).expand(-2, 0)\n")
    ran = command("replay", case, "--target", "demo:expand-is-repeat")
    assert (ran.status, "unspecified" in ran.out) == (0, True)


def test_replay_never_passes_what_was_not_run(command, folder):
    case = folder("case.py", "import torch\nx = torch.arange(3)\ny = x[x > 0]\n")
    ran = command("replay", case, "--target", "meta")
    assert (ran.status, "not checked" in ran.out) == (2, True)


@pytest.mark.slow
def test_targets_says_what_is_checked_and_what_cannot_run(command):
    shown = command("targets", "meta").out
    assert "strides" in shown
    assert "values," not in shown.splitlines()[-1]
    absent = command("targets", "device:nonesuch")
    assert (absent.status, "cannot run here" in absent.err) == (2, True)


def test_ops_lists_the_reference_and_the_schemas(command):
    shown = command("ops").out
    assert "as_strided_scatter" in shown
    assert "inplace_view" in shown


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example(capsys, name):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"example: stridecheck {name}" in capsys.readouterr().out


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out.startswith("stridecheck 0.")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --target eagre", "did you mean 'eager'"),
        ("run --target demo:nope", "unknown demo"),
        ("run --target missing.py", "no such file"),
        ("run --ops veiw", "did you mean 'view'"),
        ("run --dtypes flaot32", "did you mean 'float32'"),
        ("run --ops view --skip-ops view", "no op is left"),
        ("run --examples 0", "--examples must be a whole number"),
        ("run --time nan", "--time must be a positive number"),
        ("run --time 1 --examples 1", "give only one"),
        ("run --shard 5/4 --seed 1", "I from 1 to N"),
        ("run --shard 1/4", "needs --seed"),
        ("run --fail-on wrong", "one of crash"),
        ("run --out a_file/report", "cannot write the report"),
        ("run --baseline missing.json", "missing.json"),
        ("run --baseline newer.json", "upgrade stridecheck"),
        ("run --baseline builtin --update-baseline", "needs --baseline FILE"),
        ("run --import nonesuch", "unknown module"),
        ("replay missing.py", "missing.py"),
        ("replay newer.json", "upgrade stridecheck"),
        ("replay a_file", "a_file"),
        ("replay loop.py", "loop.py:2"),
        ("replay huge.py", "limit"),
        ("report nowhere", "nowhere"),
        ("exhaust --ops add", "none of these ops"),
        ("frobnicate", "invalid choice"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(command, folder, words, message):
    folder("a_file", "?")
    folder("newer.json", json.dumps({"format": 99}))
    folder("loop.py", "import torch\nwhile True: open('ran', 'w')\n")
    folder("huge.py", "import torch\ntorch.ones(10).repeat(10**6, 10**6)\n")
    ran = command(*words.split())
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert message in ran.err
    assert not Path("ran").exists()
