"""`explain` on what people learn about views first, checked against PyTorch."""

import argparse
import io
import itertools
import subprocess
import sys

import pytest
import torch

from stridecheck.cli import explain as command
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.explain import explain


def A(*shape):
    return f"torch.arange({torch.Size(shape).numel()}).view{shape}"


HEADS = f"{A(1, 2, 3, 4)}.transpose(1, 2)"
SWAPPED = f"x = {A(2, 3)}; x.transpose_(0, 1)"
# Each is what comes before, and the expression under test.
EVERYDAY = [
    *((f"x = {A(4, 4)}", f"x.view({to})") for to in ("16", "2, 8", "-1, 8", "-1, -1")),
    (f"x = {A(1, 2, 3, 4)}", "x.transpose(1, 2)"),
    *((f"x = {HEADS}", f"x.{to}(1, -1)") for to in ("view", "contiguous().view", "reshape")),
    (f"x = {A(2, 3, 8)}", "x.view(2, 3, 2, 4).transpose(1, 2)"),
    *((SWAPPED, then) for then in ("x[1][1]", "x.view(2, 3)", "x.reshape(2, 3)")),
    *(
        (f"x = {A(4, 4)}[:, ::2]", f"x.{to}")
        for to in ("view(1, 8)", "view(2, 4)", "reshape(2, 4)")
    ),
    *((f"x = {A(4, 4)}", f"x[::2, ::2]{then}") for then in ("", ".view(4)")),
    *((f"x = {A(4, 4)}", f"x.t(){then}") for then in ("", ".view(16)", "[::2].clone()")),
    *(("x = torch.tensor([[1], [2], [3]])", f"x.{to}") for to in ("expand(3, 4)", "repeat(1, 4)")),
    (f"x = {A(4, 3, 2)}; v = x.view(4, 2, 3); x[0][0][0] = 99", "v[0][0][0]"),
    (f"x = {A(4, 3, 2)}", "x.flatten() == x.transpose(2, 1).flatten()"),
    *(
        (f"x = {A(4, 3, 2)}.transpose(2, 1)", then)
        for then in ("x.contiguous()", "x.contiguous() == x", "x.reshape(4, 3, 2)")
    ),
    *(("x = torch.zeros(2, 1, 3)", f"x.squeeze({dim})") for dim in ("", 1, 0)),
    *(("x = torch.zeros(2, 3)", f"x.unsqueeze({dim})") for dim in (0, -1)),
    *((f"x = {A(2, 3, 4)}", f"x.permute(2, 0, 1){then}") for then in ("", ".view(4, 6)")),
    *((f"x = {A(2, 3)}.permute(1, 0)", f"x.{to}(6)") for to in ("reshape", "view")),
    *((f"x = {A(3, 4)}", then) for then in ("x.T", "x.transpose(0, 5)", "x[::-1]")),
    (f"x = {A(1, 3)}", "x.t()"),
]

ATTENTION = """
import math
import torch
import torch.nn.functional as F

qkv = torch.randn(32, 2048, 3 * 768)
q, k, v = qkv.split(768, dim=2)
B, T, C = q.size()
heads = 12
q = q.view(B, T, heads, C // heads).transpose(1, 2)
k = k.view(B, T, heads, C // heads).transpose(1, 2)
v = v.view(B, T, heads, C // heads).transpose(1, 2)
att = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1) + 1))
att = F.softmax(att / 3, dim=-1)
y = (att @ v).transpose(1, 2)
print(y.shape, y[0, 0, 0, 0].item())
y = y.view(B, T, C)
"""


def assert_agrees_with_torch(before, expression, values=True):
    notes = explain(f"{before}\ny = {expression}").notes
    names = {"torch": torch}
    exec(before, names)
    try:
        y = eval(expression, names)
    except (RuntimeError, IndexError, ValueError) as error:
        assert notes[-1].refusal.startswith(type(error).__name__)  # noqa: PT017
        return
    shown = {shown.name: shown for note in notes for shown in note.tensors}
    assert shown["y"].layout == (y.shape, y.stride(), y.storage_offset())
    assert repr(shown["y"].dtype) == str(y.dtype)
    assert ("not contiguous" in shown["y"].facts) != y.is_contiguous()
    shared = y.untyped_storage().data_ptr() == names["x"].untyped_storage().data_ptr()
    assert (shown["y"].storage == shown["x"].storage) == shared == ("x" in shown["y"].shares)
    if values and y.numel() <= 32:
        assert list(map(eval, shown["y"].values)) == y.flatten().tolist()


@pytest.mark.parametrize(("before", "expression"), EVERYDAY)
def test_everyday_cases(before, expression):
    assert_agrees_with_torch(before, expression)


@pytest.mark.parametrize(
    "expression", ["torch.full((2,), 0.1)", "x * 0.1", "x.add(x, alpha=0.1)", "torch.empty(3) + x"]
)
def test_inexact_or_unknown_values_do_not_hide_a_layout(expression):
    assert_agrees_with_torch("x = torch.ones(3, 2).t()", expression, values=False)


def test_a_tensor_unpacked_into_its_rows():
    assert_agrees_with_torch(f"x = {A(3, 2)}; a, b = x.t()", "b[1:]")


def test_a_check_shows_its_answer():
    assert explain(f"torch.equal({HEADS}, {A(1, 3, 2, 4)})").notes[-1].remarks == ["False"]


def test_ops_followed_by_shape_agree_with_torch():
    operands = [
        *("torch.ones(3)", "torch.ones(3, 3).t()", "torch.ones(2, 3)", "torch.ones(3, 4)[:, :3]"),
        *("torch.ones(3, 2, 3).transpose(0, 1)", "torch.ones(2, 3, 3).mT", "torch.ones(())"),
        *("torch.ones(2, 3, 2, 3).transpose(1, 2)", "torch.ones(3).expand(2, 3, 3)"),
        *("torch.ones(1, 3, 3).permute(2, 0, 1)", "torch.ones(3, 3).long().t()"),
    ]
    for x in operands:
        for expression in ("x / 3", "2.5 / x", "x.softmax(0)", "torch.softmax(x, dim=-1)"):
            if "long" not in x or "/" in expression:
                assert_agrees_with_torch(f"x = {x}", expression, values=False)
    for x, w, symbol in itertools.product(operands, operands, "@/"):
        assert_agrees_with_torch(f"x = {x}; w = {w}", f"x {symbol} w", values=False)


def test_a_real_attention_block():
    notes = explain(ATTENTION).notes
    split = next(note.tensors[0] for note in notes if note.code.startswith("q_2 ="))
    assert split.layout == ((32, 12, 2048, 64), (2048 * 2304, 64, 2304, 1), 0)
    assert (split.storage, split.relation[:6]) == (1, "a view")
    merge = notes[-1]
    assert merge.remarks[1].startswith("Shape (32, 2048, 768) needs dimensions 2 and 3 to merge")
    assert merge.remarks[2].endswith("131072 != 64 * 1 = 64.")
    assert merge.remarks[3] == "The cause is line 15: .transpose(1, 2)"
    assert [fix.code for fix in merge.fixes] == [
        "y.reshape(B, T, C)",
        "y.contiguous().view(B, T, C)",
    ]
    assert "50,331,648 elements (192 MiB)" in merge.fixes[0].cost


def test_a_live_tensor():
    text = str(explain(torch.zeros(2, 4, dtype=torch.int8)[:, 1::2].t()))
    assert "shape (2, 2), strides (2, 4), offset 1, int8, not contiguous" in text
    assert "|.|0|.|2|.|1|.|3|" in text


@pytest.mark.parametrize(
    ("subject", "view", "message"),
    [
        ([1, 2], None, "this list is neither"),
        (torch.zeros(2).to_sparse(), None, "out of scope"),
        (torch.zeros(2), "2", "takes a shape"),
        ("n = 3", None, "no tensor operation"),
        ("x = torch.randn(9)\nx[x > 0]", None, ":2: this depends on values"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_cannot_be_explained(subject, view, message):
    with pytest.raises(BadInput, match=message):
        explain(subject, view=view)


def run(*argv):
    parser = argparse.ArgumentParser()
    command.configure(parser)
    return command.execute(parser.parse_args(map(str, argv)))


def test_the_command_takes_source_a_file_or_standard_input(tmp_path, monkeypatch, capsys):
    (tmp_path / "model.py").write_text(ATTENTION, encoding="utf-16")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(ATTENTION.encode())))
    for argument in (ATTENTION, tmp_path / "model.py", "-"):
        assert run(argument) == 0
        assert capsys.readouterr().out == f"{explain(ATTENTION)}\n"
    with pytest.raises(BadInput, match=r"missing\.py: cannot be read"):
        run(tmp_path / "missing.py")
    with pytest.raises(BadInput, match="would overwrite"):
        run(tmp_path / "model.py", "--html", tmp_path / "model.py")


def test_the_page_has_pictures_and_keeps_text_as_text(tmp_path):
    run("x = torch.zeros(2, 3).t()\nx.view('<script>')", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 3
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_explaining_imports_no_heavy_library():
    code = (
        "import sys, stridecheck.cli.explain as command; command.explain('torch.zeros(2)');"
        "print({'torch', 'hypothesis', 'jinja2', 'rich', 'msgspec'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_what_leaves_layouts_alone_is_passed_over():
    notes = explain("""
device = "cuda" if torch.cuda.is_available() else "cpu"
@torch.compile(dynamic=True)
def turn(a): return a.t()
x = torch.randn(2, 3, device=device).cuda().to(device, non_blocking=True)
with torch.inference_mode(): y = torch.compile(turn, mode="default")(x)
assert y.is_contiguous(); torch.testing.assert_close(y, y)
y.view(6)
""").notes
    assert (notes[-1].line, notes[-1].fixes[0].code) == (8, "y.reshape(6)")
