import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests import forked

IGNORES_STRIDES = """
import torch
def double(x): return x.as_strided(x.shape, torch.empty(x.shape).stride()) * 2
"""
CALLS_IT = """
import torch, pkg
def test_it(): pkg.double(torch.randn(3, int(torch.randint(6, 20, ()))))
"""


@pytest.fixture
def run():
    """Run pytest in the working folder."""

    def run(*words, env=None, **more):
        words = ("-m", "pytest", "-q", *words)
        if env or more:  # which a process that has started would not heed
            how = {"env": os.environ | (env or {}), "capture_output": True, "text": True, **more}
            ran = subprocess.run([sys.executable, "-P", *map(str, words)], check=False, **how)
        else:
            ran = forked.python(*words, safe_path=True)
        record = Path("stridecheck-report/report.json")
        targets = json.loads(record.read_text())["targets"] if record.exists() else []
        findings = [finding for target in targets for finding in target["findings"]]
        text = ran.stdout + ran.stderr
        return SimpleNamespace(status=ran.returncode, out=text, targets=targets, findings=findings)

    return run


@pytest.fixture
def small(folder):
    """A project whose `pkg.double` ignores strides."""
    folder("conftest.py", "")
    folder("pkg.py", IGNORES_STRIDES)
    folder("test_pkg.py", CALLS_IT)
    return folder
