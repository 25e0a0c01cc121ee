import json
import os
from dataclasses import replace
from unittest.mock import Mock

import pytest

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports import output, stored, terminal
from stridecheck.reports.files import write_atomically
from stridecheck.reports.merge import merge

FIXED = {"report.json", "report.md", "report.html", "junit.xml"}


def files(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def entries(folder):
    targets = json.loads((folder / "report.json").read_text())["targets"]
    return [finding for target in targets for finding in target["findings"]]


def test_each_finding_has_its_case_and_script(sample, tmp_path):
    output.write(sample, tmp_path)
    findings = [finding for run in sample.targets for finding in run.findings]
    for entry, finding in zip(entries(tmp_path), findings, strict=True):
        assert json.loads((tmp_path / entry["case"]).read_text()) == finding.program
        assert (tmp_path / entry["repro"]).read_text() == finding.script


def test_any_target_name_gives_safe_and_distinct_files(sample, tmp_path):
    names = ["../../up", "/abs.py:x", "a/b", "A:B", "", "é", "x" * 5000, "-rf"]
    runs = [replace(sample.targets[2], name=name) for name in names]
    output.write(replace(sample, targets=runs), tmp_path)
    written = {path.lower() for path in files(tmp_path)} - FIXED
    assert len(written) == 2 * len(names)
    assert {path.rpartition("/")[0] for path in written} == {"cases", "repro"}


def test_reuse_removes_our_stale_files_and_no_others(sample, tmp_path):
    output.write(sample, tmp_path)
    theirs = {"notes.txt", "cases/mine.json", entries(tmp_path)[0]["repro"]}
    for path in theirs:
        (tmp_path / path).write_text("mine")
    output.write(replace(sample, targets=sample.targets[:1]), tmp_path)
    assert files(tmp_path).keys() == FIXED | theirs


def test_an_edited_case_is_not_overwritten(sample, tmp_path):
    output.write(sample, tmp_path)
    edited = tmp_path / entries(tmp_path)[0]["case"]
    edited.write_text("mine")
    output.write(sample, tmp_path)
    moved = tmp_path / entries(tmp_path)[0]["case"]
    assert edited.read_text() == "mine" != moved.read_text()
    assert str(moved) in str([*terminal.summary_lines(sample, tmp_path)])


def test_a_path_in_an_old_report_cannot_reach_outside(sample, tmp_path):
    data = stored.to_json(sample)
    entry = data["targets"][1]["findings"][0]
    entry.update(case="cases/../../mine.json", repro="repro/../../mine.py")
    write_atomically(tmp_path / "mine.py", entry["script"])
    write_atomically(tmp_path / "out" / "report.json", json.dumps(data))
    output.write(sample, tmp_path / "out")
    assert (tmp_path / "mine.py").exists()


@pytest.mark.parametrize("name", [*sorted(FIXED), "cases"])
def test_someone_elses_file_is_refused_and_kept(sample, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(BadInput, match=name):
        output.prepare(tmp_path)
    with pytest.raises(BadInput, match=name):
        output.write(sample, tmp_path)
    assert files(tmp_path) == {name: b"{}"}


def test_a_folder_that_cannot_be_made_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BadInput, match="cannot write the report"):
        output.prepare(tmp_path / "file" / "out")


def test_merging_in_place_twice_changes_nothing(sample, tmp_path):
    other = replace(sample, targets=[replace(sample.targets[1], seeds=(9,))])
    output.write(sample, tmp_path)
    output.write(merge([stored.load(tmp_path), other]), tmp_path)
    once = files(tmp_path)
    output.write(merge([stored.load(tmp_path), other]), tmp_path)
    assert files(tmp_path) == once
    assert stored.load(tmp_path).targets[1].programs == 200


def test_a_failed_write_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "replace", Mock(side_effect=OSError))
    with pytest.raises(BadInput, match="cannot write"):
        write_atomically(tmp_path / "taken", "text")
    assert files(tmp_path) == {}


def test_what_is_no_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BadInput, match="not a file"):
        write_atomically(tmp_path / "pipe", "text")
    assert (tmp_path / "pipe").is_fifo()


def test_a_pass_is_withdrawn_and_kept_though_someone_elses_file_is_in_the_way(sample, tmp_path):
    passed = replace(sample, targets=sample.targets[:1])
    output.write(passed, tmp_path)
    (tmp_path / "report.md").write_text("mine")
    output.withdraw_pass(tmp_path)
    assert files(tmp_path).keys() == {"report.json", "report.md"}
    assert stored.load(tmp_path) == replace(passed, partial=True, superseded=True)
    assert files(tmp_path)["report.md"] == b"mine"
