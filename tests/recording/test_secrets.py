"""No string that a test patched, and no value from the environment, reaches a report."""

import base64
import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from stridecheck.conformance import privacy

PACKAGE = """
import argparse, os, types, torch
config = types.SimpleNamespace(token="", mode="usual")
SERVERS = {"main": argparse.Namespace(headers={})}
def fetch_token(): return ""
def flat(x): return x.view(-1)

def patched(x): return flat(x)
def needs_mode(x): return flat(x) if config.mode != "usual" else x.flatten()
def mocked(x): return flat(x)
def replaced(x): return flat(x)
def tells(x):
    first = torch.tensor(0.0).set_(x.untyped_storage(), 0, ())
    if x[0, 0] != first: raise KeyError(f"{'long ' * 19}{config.token}")
    assert x.is_contiguous(), f"not contiguous, says {os.environ['FROM_THE_SHELL']}"
    return x * 2
def fails(x, numbers):
    if not hasattr(numbers, "send"): raise ValueError(f"{'long ' * 20}{os.environ['PKG_SITE']}")
    return x * 2

class Client(torch.nn.Module):
    def __init__(self, key):
        super().__init__()
        self.header = f"Bearer {key}"
    def forward(self, x): return flat(x)
class Added(Client): pass
"""
TESTS = """
import os, pkg, pytest, torch
from unittest import mock
x = torch.randn(3, 4)

def test_patched(monkeypatch):
    monkeypatch.setattr(pkg.config, "token", "hush-patched")
    monkeypatch.setenv("PKG_SITE", "hush-set")
    pkg.patched(x), pkg.tells(x), pkg.fails(x, (n for n in [1]))

def test_mode(monkeypatch):
    monkeypatch.setattr(pkg.config, "mode", "hush-mode")
    pkg.needs_mode(x)

def test_mocked(monkeypatch):
    monkeypatch.setattr(pkg, "fetch_token", mock.Mock(return_value="hush-mocked"))
    pkg.mocked(x)

def test_replaced(monkeypatch):
    monkeypatch.setattr(pkg, "fetch_token", lambda: "hush-lambda")
    pkg.replaced(x)

def test_added(monkeypatch):
    monkeypatch.setitem(pkg.SERVERS["main"].headers, "key", "hush-added")
    pkg.Added(pkg.SERVERS["main"].headers["key"])(x)

@pytest.mark.parametrize("key", [os.environ.get("FROM_THE_SHELL")])
def test_client(key): pkg.Client(key)(x)
"""


def everything_in_the_report():
    texts = [p.read_text() for p in Path("stridecheck-report").rglob("*") if p.is_file()]
    calls = re.findall(r'^recorded = """(.*?)"""', "\n".join(texts), re.DOTALL | re.MULTILINE)
    return "\n".join([*texts, *(str(zlib.decompress(base64.b64decode(call))) for call in calls)])


def script(finding, **env):
    command = [sys.executable, "-B", Path("stridecheck-report", finding["repro"])]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


@pytest.mark.slow
def test_a_report_names_what_it_withholds(run, folder):
    folder("pkg.py", PACKAGE)
    folder("test_pkg.py", TESTS)
    env = {"FROM_THE_SHELL": "hush-inherited", "TORCH_MIRROR": "hush-mirror"}
    ran = run("--check-layouts", "pkg", "--examples", 0, "-k", "not hush-patched", env=env)
    by_op = {finding["op"]: finding for finding in ran.findings}
    wrong = {"patched", "needs_mode", "mocked", "replaced", "tells", "Client", "Added"}
    assert by_op.keys() == wrong, ran.out
    assert not re.findall(".{40}hush.{10}", everything_in_the_report() + ran.out, re.DOTALL)
    assert "not contiguous, says <FROM_THE_SHELL>" in ran.out
    assert by_op["Client"]["test"] == "test_pkg.py::test_client"

    held = {"mocked": "FETCH_TOKEN", "replaced": "FETCH_TOKEN", "Added": "HEADERS_KEY"}
    for op, name in (held | {"Client": "FROM_THE_SHELL"}).items():
        refused = script(by_op[op])
        assert (refused.returncode, name in refused.stderr) == (2, True)
    shown = script(by_op["patched"])
    assert shown.returncode == 1
    assert "PKG_SITE STRIDECHECK_PKG_CONFIG_TOKEN TORCH_MIRROR" in shown.stderr
    assert script(by_op["needs_mode"]).returncode == 2
    given = {"STRIDECHECK_PKG_CONFIG_MODE": "other", "TORCH_MIRROR": ""}
    assert script(by_op["needs_mode"], **given).returncode == 1
    folder("pkg.py", PACKAGE.replace("view(-1)", "flatten()"))
    assert script(by_op["needs_mode"], **given).returncode == 0


def test_a_value_is_hidden_by_its_name_and_line_by_line(monkeypatch):
    monkeypatch.setenv("KEY", "first-line-of-it\nsecond-line-of-it")
    monkeypatch.setenv("LONGER", "first-line-of-it, and more")
    text = "bad first-line-of-it, and more; 'second-line-of-it'"
    assert privacy.hide(text) == "bad <LONGER>; '<KEY>'"


@pytest.mark.parametrize("value", ["true", "bfloat16", "stridecheck", sys.prefix])
def test_an_everyday_word_is_not_hidden(monkeypatch, value):
    monkeypatch.setenv("SETTING", value)
    assert privacy.hide(f"no {value}") == f"no {value}"


@pytest.mark.slow
def test_an_adapters_variable_is_read_from_the_environment_again(command, planted, monkeypatch):
    monkeypatch.setenv("LICENCE", "hush-licence")
    target = Path(planted("if KEY and x.numel() and x.dtype == torch.int64: raise OSError(KEY)"))
    target.write_text(target.read_text() + "KEY = 'key ' + os.environ['LICENCE']")
    words = ("--ops", "transpose", "--dtypes", "int64", "--examples", "16", "--seed", "0")
    subprocess.run([sys.executable, "-m", "stridecheck", "run", "--target", target, *words])
    assert "hush" not in everything_in_the_report()
    [path] = Path("stridecheck-report/repro").iterdir()
    ran = subprocess.run([sys.executable, path], capture_output=True, text=True)
    assert (ran.returncode, "key hush-licence" in ran.stdout) == (1, True)
