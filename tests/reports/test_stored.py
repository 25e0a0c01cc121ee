import copy
import json
import random
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports import output, stored
from stridecheck.reports.merge import merge


def through_json(report):
    return json.loads(json.dumps(stored.to_json(report)))


def test_format_1_is_still_read(sample):
    assert [run.name for run in sample.targets] == ["eager", "compiler", "demo"]
    finding = sample.targets[1].findings[0]
    assert (finding.cause.op, finding.actual_tensors[1].strides) == ("fill_", (2,))


def holds(today, old):
    """Keys may have been added since, but none dropped or changed."""
    if isinstance(old, dict):
        return all(key in today and holds(today[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(today) == len(old) and all(map(holds, today, old))
    return today == old


@pytest.mark.parametrize("version", ["1", "2", "2-layers", "2-gaps"])
def test_a_stored_report_opens_whole(version):
    path = Path(__file__).parents[1] / "fixtures" / f"report-format-{version}.json"
    assert holds(through_json(stored.load(path)), json.loads(path.read_text()) | {"format": 2})


def test_nothing_is_lost(sample, hostile):
    for report in (sample, hostile, merge([sample, hostile])):
        assert stored.from_json(through_json(report), "report.json") == report


def test_the_promised_keys_are_there(sample):
    data = through_json(sample)
    target = data["targets"][1]
    assert (data["format"], data["verdict"]) == (2, "diverges")
    assert (target["name"], target["programs"], target["steps"]) == ("compiler", 100, 500)
    assert target["findings"][0].keys() >= {"id", "kind", "op", "steps", "case", "repro"}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.update(format=3), "format 3"),
        (lambda d: d.pop("targets"), "targets is missing"),
        (lambda d: d["targets"][0].update(programs=True), r"targets\[0\].programs must be a whole"),
        (lambda d: d["targets"][0].update(shards=[[5, 4]]), "no shard 5 of 4"),
        (lambda d: d["targets"][0].update(shards=[[1]]), "a list of 2"),
        (lambda d: d["targets"][0]["ops"]["view"].update(compared=-1), "negative"),
        (lambda d: d["targets"][1]["findings"][0].update(status="fine"), "status must be one of"),
        (lambda d: d["targets"][1]["findings"][0]["cause"].update(kind="odd"), "kind must be"),
    ],
)
def test_a_malformed_report_is_refused_by_file_and_key(sample, spoil, message):
    data = through_json(sample)
    spoil(data)
    with pytest.raises(BadInput, match=f"^old.json: .*{message}"):
        stored.from_json(data, "old.json")


def test_a_folder_with_no_report_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"report\.json: cannot be read"):
        stored.load(tmp_path)


def test_a_damaged_report_is_refused_or_rendered(sample, tmp_path):
    rng, original, refused = random.Random(0), through_json(sample), 0
    for _ in range(150):
        node = data = copy.deepcopy(original)
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.95):
                break
            node = node[key]
        node[key] = rng.choice([None, -1, 0, 10**30, 1.5, "", "x", [], [1], {}, True])
        try:
            report = stored.from_json(data, "report.json")
        except BadInput:
            refused += 1
        else:
            output.write(merge([report]), tmp_path)
    assert 50 < refused < 150


def test_jinja_waits_until_a_page_is_rendered():
    code = "import sys, reports.output, reports.picture; sys.exit('jinja2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_reading_a_small_report_asks_for_little_memory():
    tracemalloc.start()
    stored.load(Path(__file__).parents[1] / "fixtures" / "report-format-2.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23


@pytest.mark.parametrize(
    "change", [lambda run: run.pop("gaps"), lambda run: run["gaps"][0].update(reason="NEWER")]
)
def test_what_another_release_did_not_check_keeps_its_words_and_its_verdict(change):
    data = json.loads(
        (Path(__file__).parents[1] / "fixtures/report-format-2-gaps.json").read_text()
    )
    change(before := data["targets"][0])
    [after] = through_json(stored.from_json(data, "report.json"))["targets"]
    keys = ("unchecked", "notes", "verdict")
    assert all(map(before.get, keys))
    assert [after[key] for key in keys] == [before[key] for key in keys]
