from pathlib import Path

import pytest
import torch

from tests import forked

HEAD = """
import os, time, torch
from torch import randn

def as_packed(x):
    return x.as_strided(x.shape, torch.empty(x.shape).stride())
"""


@pytest.fixture(autouse=True)
def _one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def calls_file(folder):
    """Write a file of calls. It has torch, and `as_packed`, which ignores a tensor's strides."""

    def write(text, name="kernels.py"):
        path = Path(folder(name, text))
        path.write_text(HEAD + path.read_text())
        return name

    return write


@pytest.fixture
def run_script():
    """Run a finding's script where stridecheck cannot be imported."""

    def run(finding, edit=lambda script: script):
        Path("script.py").write_text(edit(finding["script"]))
        return forked.script("script.py")

    return run


@pytest.fixture
def assert_shown(run_script):
    """The finding's script must fail, with its error or with what it got."""

    def check(finding):
        ran = run_script(finding)
        shown = finding["actual"][:60] if finding["kind"] == "raises" else "actual"
        assert (ran.returncode, shown in ran.stdout + ran.stderr) == (1, True), ran

    return check
