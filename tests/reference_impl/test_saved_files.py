"""Every way of saving a file gives the clean file's result."""

import json
import re
from textwrap import indent

import pytest

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.explain import explain
from stridecheck.reference_impl.program.load import load_case
from stridecheck.reference_impl.program.parser import parse
from stridecheck.reference_impl.program.stored import to_json
from stridecheck.reference_impl.text import read_json, read_text

PYTHON = """\
import torch
x = torch.arange(6).view(2, 3)
def f(x):
    y = x.t()
    return y.view(6)
f(x)
"""
JSON = json.dumps(to_json(parse(PYTHON)), indent=4)
TRANSCRIPT = """\
Python 3.11.7 (main) [GCC 12.2.0] on linux
>>> import torch
>>> x = torch.arange(6).view(2, 3)
>>> x
tensor([[0, 1, 2],
        ...,
        [3, 4, 5]])
>>> def f(x):
...     y = x.t()
...     return y.view(6)
...
>>> f(x)
Traceback (most recent call last):
  File "<stdin>", line 1, in <module>
RuntimeError: the view is refused
"""

FORMS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 LE, no BOM": lambda text: text.encode("utf-16-le"),
    "UTF-16 BE, no BOM": lambda text: text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "indented": lambda text: ("# margin\n" + indent(text, "  ")).encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "comments": lambda text: text.replace("\n", "\n# café\n").encode(),
    "fence": lambda text: f"```\n{text}\n```\n".encode(),
}
PYTHON_FORMS = {
    "transcript": TRANSCRIPT,
    "fenced transcript": indent(f"```pycon\n{TRANSCRIPT}```", "    "),
    "report": f"It fails:\n```python\n{PYTHON}```\nwith\n```\nRuntimeError: no\n```\n",
    "colours": PYTHON.replace("import", "\x1b[1;34mimport\x1b[0m"),
    "alias": PYTHON.replace("torch", "th").replace("import th", "import torch as th"),
}


def saved(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    return tmp_path / name


def explained(path):
    return re.sub(r"line \d+", "line", str(explain(read_text(path))))


@pytest.mark.parametrize(
    "data",
    [pytest.param(save(PYTHON), id=name) for name, save in FORMS.items()]
    + [pytest.param(text.encode(), id=name) for name, text in PYTHON_FORMS.items()],
)
def test_python(tmp_path, data):
    path = saved(tmp_path, "case.py", data)
    assert load_case(path).programs[0] == parse(PYTHON)
    assert explained(path) == explained(saved(tmp_path, "clean.py", PYTHON.encode()))


@pytest.mark.parametrize("name", ["case.json", "case.txt"])
@pytest.mark.parametrize("form", FORMS)
def test_json(tmp_path, form, name):
    assert load_case(saved(tmp_path, name, FORMS[form](JSON))).programs[0] == parse(PYTHON)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("case.py", b"", "no tensor operations"),
        ("case.py", b"x = 1\n\xff\xfe\xfa", ":2: not UTF-8"),
        ("case.py", "x = 1\n# café".encode("cp1252"), ":2: .*save it as UTF-8"),
        ("case.py", b"some text\0in a binary file", "binary"),
        ("case.py", b"```python\n\nx = torch.nope(1)\n```", ":3: unknown op"),
        ("case.py", b">>> x = torch.zeros(2)\ny = x.t()\n", ":2: is this code or output"),
        ("case.py", b"\n" * 60_000, "limit of 50,000 lines"),
        ("case.py", b" " * 9 * 2**20, "limit of 8 MiB"),
        ("case.json", b"\n", "empty"),
        ("case.json", b'// note\n{"format": 1,\n"body": [}', ":3: not valid JSON"),
        ("case.json", b'{"format": 1, "format": 1}', "appears twice"),
        ("case.json", b'{"format": 1,}', "no comma may follow"),
        ("case.json", b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_message_names_the_file_and_the_cause(tmp_path, name, data, message):
    with pytest.raises(BadInput, match=f"{name}.*{message}"):
        load_case(saved(tmp_path, name, data))


def test_a_missing_file_or_a_folder_cannot_be_read(tmp_path):
    for path in (tmp_path / "missing.json", tmp_path):
        with pytest.raises(BadInput, match="cannot be read"):
            read_json(path)
