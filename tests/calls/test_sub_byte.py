"""Dtypes that only label bits, such as two 4-bit floats in a byte."""

import pytest
import torch

from benchmarks.functions.kernels import cells
from stridecheck import check_layouts
from tests import forked

NAMES = "float4_e2m1fn_x2", "uint4", "int4", "uint1", "bits8", "bits16", "bits4x2"
pytestmark = pytest.mark.parametrize("name", [name for name in NAMES if hasattr(torch, name)])


def codes(name, *shape):
    dtype = getattr(torch, name)
    return torch.randint(256, (*shape[:-1], shape[-1] * dtype.itemsize)).byte().view(dtype)


def bits(x):
    return x.view(torch.uint8 if x.itemsize == 1 else torch.int16)


def test_they_are_laid_out(name):
    def dequantise(x, scale):
        assert x.dtype == getattr(torch, name)
        return (bits(x) & 15) * scale

    checked = check_layouts(dequantise, (codes(name, 4, 8), torch.randn(8, requires_grad=True)))
    assert "x" in checked.varied


def test_an_ignored_stride_is_found(name):
    with pytest.raises(AssertionError, match="wrong result, when x is"):
        check_layouts(lambda x: cells(bits(x), 32).clone().view(x.dtype), (codes(name, 4, 8),))


def test_they_may_be_written_made_and_returned(name):
    def quantise(x, out):
        made = torch.empty(x.shape, dtype=out.dtype)
        bits(out).copy_(bits(made).copy_(x > 0))
        return made, out

    out = codes(name, 4, 8)
    before = bits(out).clone()
    args = lambda m, n: (torch.randn(m, n), codes(name, m, n))  # noqa: E731
    assert check_layouts(quantise, (torch.randn(4, 8), out)).varied == ("x", "out")
    assert check_layouts(quantise, args, reference=quantise).compared
    assert torch.equal(bits(out), before)


def test_a_module_may_hold_them(name):
    layer = torch.nn.Module()
    layer.register_buffer("weight", codes(name, 8))
    layer.forward = lambda x: x * bits(layer.weight)
    assert "weight" in str(check_layouts(layer, (torch.randn(4, 8),)).not_checked)


def test_the_script_fails_until_the_bug_is_gone(name, folder, command, tmp_path):
    text = """
        import torch

        def halve(x):
            y = x.view(torch.uint8 if x.itemsize == 1 else torch.int16)
            return ({} // 2).view(x.dtype)

        def calls():
            yield halve, (torch.randint(256, (4, 8)).byte().view(torch.{}),)
    """
    wrong = text.format("y.as_strided(y.shape, (y.shape[1], 1))", name)
    assert command("check", folder("mine.py", wrong), "--jobs=1").status == 1
    script = min(tmp_path.glob("*/repro/*.py"))
    assert "Mismatched elements" in forked.script(script).stderr
    folder("mine.py", text.format("y", name))
    assert forked.script(script).returncode == 0
