"""These tests run on a stand-in for CUDA, and under `make test-gpu` on a GPU. A fault costs a
process its device, so each runs in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from tests import forked

HERE = Path(__file__).parent
IS_REAL = bool(os.environ.get("STRIDECHECK_TEST_GPU"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("stand_in" if IS_REAL else "hardware"):
        pytest.skip("needs the stand-in" if IS_REAL else "needs a GPU")
    if torch.version.cuda and not IS_REAL:
        pytest.skip("the stand-in needs the CPU build of torch")


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    built, home = tmp_path_factory.mktemp("gpu") / "stand_in.so", Path(torch.__file__).parent
    flags = "-std=c++20", "-shared", "-fPIC", f"-I{home}/include", f"-L{home}/lib"
    if not IS_REAL:
        libraries = "-lc10", "-ltorch_cpu"
        subprocess.run(["g++", HERE / "stand_in.cpp", *flags, *libraries, "-o", built], check=True)
    return built


@pytest.fixture
def gpu(folder, stand_in, monkeypatch):
    """A working folder, in which `import gpu` makes sure of a device."""
    monkeypatch.setenv("STAND_IN", str(stand_in))
    shutil.copy(HERE / ("real.py" if IS_REAL else "stand_in.py"), "gpu.py")
    shutil.copytree(HERE.parent / "fixtures" / "gpu", ".", dirs_exist_ok=True)

    def python(*words, **how):
        if IS_REAL:
            return subprocess.run([sys.executable, *words], capture_output=True, text=True)
        return forked.python(*words, **how)

    def file(text):
        head = "import gpu, os, pytest, torch\nfrom wrong import R, launch\n"
        return folder("mine.py", head + textwrap.dedent(text))

    def passes(text):
        done = python(file("from stridecheck import check_layouts\n" + textwrap.dedent(text)))
        assert done.returncode == 0, done.stderr

    def command(*words):
        done = python("-m", "stridecheck", *words)
        record = Path("stridecheck-report/report.json")
        assert record.exists(), done.stderr
        (run,) = json.loads(record.read_text())["targets"]
        said = done.stdout + done.stderr
        assert "stridecheck/conformance" not in said, said
        return SimpleNamespace(status=done.returncode, said=said, run=run, findings=run["findings"])

    return SimpleNamespace(python=python, file=file, passes=passes, command=command, real=IS_REAL)
