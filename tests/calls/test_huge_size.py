import subprocess
from types import SimpleNamespace

import psutil
import pytest
import torch

from stridecheck import check_layouts
from stridecheck.conformance.calls.running.family import made_at
from stridecheck.conformance.calls.running.huge import growth_of
from tests import forked

KERNEL = """
#include <string.h>
void copy(const char *x, char *y, INDEX m, INDEX n) {
  for (INDEX row = 0; row < m; row++) memcpy(y + row * n, x + row * n, n);
}
"""
CALLS = """
    import ctypes, torch

    def copy(x):
        x, y = x.contiguous(), torch.empty(x.shape, dtype=x.dtype)
        numbers = x.data_ptr(), y.data_ptr(), *x.shape
        ctypes.CDLL("./kernel.so").copy(*map(ctypes.c_long, numbers))
        return y

    def calls():
        yield copy, lambda m, n=1000: (torch.randint(1, 99, (m, n), dtype=torch.int8),)
"""


def build(index):
    words = f"gcc -O1 -fwrapv -DINDEX={index} -shared -fPIC -xc - -o kernel.so"
    subprocess.run(words.split(), input=KERNEL, text=True, check=True)


@pytest.mark.slow
@pytest.mark.release
@pytest.mark.skipif(psutil.virtual_memory().total < 14 * 2**30, reason="needs memory")
def test_an_overflow_on_the_contiguous_path(folder, command, tmp_path):
    build("int")
    name = folder("mine.py", CALLS)
    assert command("check", name, "--jobs=1").status == 0
    (finding,) = command("check", name, "--jobs=1", "--extra-layouts=huge").findings
    assert "repeated to over 2^31 elements" in finding["fault"]
    (script,) = tmp_path.glob("*/repro/*.py")
    assert "first and last" in forked.script(script).stderr
    build("long")
    assert forked.script(script).returncode == 0
    assert command(*finding["replay"].split()[1:4], finding["replay"].split("'")[1]).status == 0


def growth(fn, make):
    sizes = ("m", "3"), ("n", "5")
    names = [str(at) for at, _ in enumerate(made_at(make, sizes))]
    return growth_of(fn, lambda sizes: made_at(make, sizes), sizes, {}, names, True)


def test_results_writes_and_gradients_are_compared_where_they_repeat():
    def fn(x, weight, out, rows):
        assert rows == len(x)
        out.copy_(x.detach())
        return (x * weight).tanh(), x.cumsum(0)

    def make(m, n):
        x, weight = torch.randn(m, n, requires_grad=True), torch.randn(n, requires_grad=True)
        return x, weight, torch.zeros(m, n), m

    found = growth(lambda *args: (fn(*args)[0], fn(*args)[1].detach()), make)
    assert found.places == {("result", "result[0]"), ("write", "2"), ("gradient", "0")}
    assert 2**31 < found.times * 15 < 2**31 * 1.01


@pytest.mark.parametrize("fn", [lambda x: x @ x.t(), lambda x: x.cumsum(0)])
def test_another_size_is_taken_if_the_first_will_not_do(fn):
    found = growth(lambda x: fn(x) if len(fn(x)) != fn(x).shape[1] else (fn(x), x + 1), _matrix)
    assert [y.shape for _, y in found.call.tensors(2)][-1] == (3, 10)


def _matrix(m, n):
    return (torch.randn(m, n),)


@pytest.mark.parametrize(
    ("fn", "args", "said"),
    [
        (torch.neg, (torch.randn(3, 4),), "no function of sizes"),
        (torch.sum, _matrix, "do not repeat"),
        (torch.neg, _matrix, "it may take 32 GiB"),
    ],
)
def test_why_it_was_not_tried(fn, args, said, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**33))
    assert said in str(check_layouts(fn, args, extra_layouts=["huge"]))
