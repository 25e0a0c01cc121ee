import json
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from stridecheck.cli import main
from stridecheck.conformance.harness.workers.main_loop import collect_garbage_seldom
from stridecheck.reference_impl import versions
from tests import servers

COMPILING = ("conformance", "reports")

versions.follow(torch.__version__)


@pytest.fixture(autouse=True)
def _server(request):
    """Or what workers find imported would depend on which test came first."""
    modules = servers.PLAIN
    if request.node.get_closest_marker("slow") and request.path.parent.name in COMPILING:
        modules = servers.COMPILERS
    if "check_torch" in request.path.name or "samples" in request.node.name:
        modules = servers.SAMPLES
    if request.path.parent.name == "replay":
        modules = servers.REPORTS
    with servers.serving(modules):
        yield


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, and a way to put a file in it."""
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return name

    return write


@pytest.fixture
def command(folder, capsys):
    """Run `stridecheck ...` in this process, in the working folder."""

    def run(*words):
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        record = Path("stridecheck-report/report.json")
        report = json.loads(record.read_text()) if record.exists() else None
        findings = report["targets"][0]["findings"] if report and report["targets"] else []
        return SimpleNamespace(status=status, out=out, err=err, report=report, findings=findings)

    return run


@pytest.fixture
def planted(folder):
    """Write a target that is torch, but for a `transpose` that first runs the given lines."""

    def write(lines, name="planted.py"):
        body = textwrap.indent(textwrap.dedent(lines).strip(), "    ")
        return folder(
            name,
            "import os, time, torch\nfrom stridecheck import Target\n\n"
            "def transpose(x, dim0, dim1):\n"
            f"    y = x.transpose(dim0, dim1)\n{body}\n    return y\n\n"
            "target = Target(library=torch, ops={'transpose': transpose})\n",
        )

    return write


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that is marked `sampled(n)`, CI runs n cases, evenly spaced."""
    cases = {}
    for item in items:
        if marker := item.get_closest_marker("sampled"):
            cases.setdefault((item.function, *marker.args), []).append(item)
    for (_, count), every in cases.items():
        kept = {at * len(every) // count for at in range(count)}
        for item in (item for at, item in enumerate(every) if at not in kept):
            item.add_marker(pytest.mark.release)


def pytest_collection_finish():
    collect_garbage_seldom()
