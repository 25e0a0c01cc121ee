"""The scripts in docs/bugs need only torch, and print what their headers say."""

import ast
import re
from pathlib import Path

import pytest
import torch

from tests import forked

SCRIPTS = sorted(Path(__file__).parents[1].glob("docs/bugs/*.py"))
ON_THE_CPU = [script for script in SCRIPTS if '"cuda"' not in script.read_text()]


def test_there_are_ten_short_ones_that_need_only_torch():
    assert len(SCRIPTS) == 10
    for text in map(Path.read_text, SCRIPTS):
        imports = [
            n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Import | ast.ImportFrom)
        ]
        assert {re.split("[ .]", ast.unparse(node))[1] for node in imports} == {"torch"}
        assert len(text.splitlines()) < 20
        assert re.search(r"torch 2\.\d+", text)


@pytest.mark.slow
@pytest.mark.parametrize("script", ON_THE_CPU, ids=lambda script: script.stem)
def test_it_prints_what_it_says(script, folder):
    text = script.read_text()
    if torch.__version__.partition("+")[0] not in text:
        pytest.skip("its header does not speak for this version of torch")
    ran = forked.script(script)
    printed = ran.stdout.splitlines() + [f"(killed by signal {-ran.returncode})"] * bool(
        ran.returncode
    )
    assert printed == re.findall("^#   (.*)", text, re.MULTILINE), ran.stderr
