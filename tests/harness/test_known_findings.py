"""What a baseline excuses, and what an update does to it, whatever the checker."""

import json
from functools import partial
from pathlib import Path

import pytest

from stridecheck.conformance.harness import clock
from stridecheck.reference_impl.text import read_json
from tests.harness.toy import TRAITS, die

KNOWN = Path("known.json")


def large(numbers, seen):
    return TRAITS["large"](numbers)


def large_or_negative(numbers, seen):
    return large(numbers, seen) or TRAITS["negative"](numbers)


@pytest.fixture
def search(search):
    search(large, baseline=str(KNOWN), update=True)
    return partial(search, baseline=str(KNOWN))


def entries():
    return read_json(KNOWN)["targets"]["toy"]


def states(ran):
    return [entry.state for entry in ran.run.baseline]


def test_a_known_finding_stays_in_the_report_and_does_not_fail(search):
    [entry], ran = entries(), search(large, seed=1)
    assert (ran.status, states(ran)) == (0, ["stands"])
    assert [(f.id, f.status) for f in ran.run.findings] == [(entry["id"], "known")]


def test_an_entry_does_not_swallow_another_bug_of_its_op_and_kind(search):
    ran = search(large_or_negative)
    assert ran.status == 1
    assert ran.found == [("value", "known", "add 8"), ("value", "new", "add -1")]


def test_a_bug_with_all_that_an_entry_needs_and_more_is_new(search):
    def eight(numbers, seen):
        return 8 in numbers

    assert search(eight).status == 0
    ran = search(lambda numbers, seen: eight(numbers, seen) or (12 in numbers and len(numbers) > 2))
    assert (ran.status, [status for _, status, _ in ran.found]) == (1, ["known", "new"])


def test_a_fixed_entry_is_reported_and_an_update_drops_it(search):
    ran = search()
    assert (ran.status, states(ran)) == (0, ["fixed"])
    search(update=True)
    assert entries() == []


@pytest.mark.parametrize(
    ("act", "kind"), [(die, "crash"), (lambda: "aliasing", "aliasing"), (lambda: 5, "value")]
)
def test_a_known_case_that_fails_in_another_way_is_new(search, act, kind):
    ran = search(lambda numbers, seen: large(numbers, seen) and act())
    assert (ran.status, states(ran), ran.found) == (1, ["changed"], [(kind, "new", "add 8")])


def test_a_timed_update_replays_every_entry(search, monkeypatch):
    monkeypatch.setattr(clock, "_FOR_THE_BASELINE", 1e-12)
    search(time=0.1, update=True)
    assert entries() == []


def test_an_update_keeps_notes_and_other_targets(search):
    data = json.loads(KNOWN.read_text())
    data["targets"]["toy"][0]["note"] = "ours"
    data["targets"]["other"] = data["targets"]["toy"]
    KNOWN.write_text(json.dumps(data))
    search(large_or_negative, update=True)
    assert sorted(entry["note"] for entry in entries()) == ["", "ours"]
    assert read_json(KNOWN)["targets"]["other"] == data["targets"]["other"]


def test_an_update_keeps_all_that_people_add_to_the_file(search):
    data = {"owner": "équipe", **json.loads(KNOWN.read_text())}
    data["targets"]["toy"][0] |= {"note": "é", "ticket": {"id": 7}}
    text = json.dumps(data, indent=4, ensure_ascii=False)
    text = "// Ours.\n" + text.replace('"ticket"', '# Asked in May.\n"ticket"') + "\n// The end.\n"
    (shared := Path("shared.json")).write_text(text)
    shared.chmod(0o640)
    KNOWN.unlink()
    KNOWN.symlink_to(shared)
    search(large, update=True)
    assert shared.read_text() == text
    search(large_or_negative, update=True)
    assert (KNOWN.is_symlink(), shared.stat().st_mode & 0o777) == (True, 0o640)
    text, after = shared.read_text(), read_json(shared)
    assert text.startswith('// Ours.\n{\n  "owner": "équipe"')
    assert text.endswith("}\n// The end.\n")
    assert text.partition("# Asked in May.")[2].split()[0] == '"ticket":'
    assert data["targets"]["toy"][0] in after["targets"]["toy"]
    assert len(after["targets"]["toy"]) == 2
