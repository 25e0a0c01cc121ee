import re
import sys

import pytest
import torch
from torch import randn

from benchmarks.functions.kernels import cells
from stridecheck import check_layouts


def finding(fn, *args, **options):
    with pytest.raises(AssertionError) as raised:
        check_layouts(fn, args, **options)
    return str(raised.value)


MAKERS = [
    torch.empty_like,
    torch.zeros_like,
    torch.clone,
    lambda x: x * 2,
    lambda x: torch.full(x.shape, 1, dtype=torch.int32),
    lambda x: x.new_empty(x.shape, dtype=torch.bool),
]


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(
    ("start", "said"), [(7, "3 elements past the end"), (-3, "3 elements before the start")]
)
@pytest.mark.parametrize("is_returned", [True, False])
def test_a_write_outside_what_it_allocates(make, start, said, is_returned):
    def fn(x):
        y = make(x).fill_(1)
        cells(y, 3, start).zero_()
        return y if is_returned else y.clone()

    text = finding(fn, randn(7))
    assert re.search(f"writes {said} of {'result' if is_returned else 'the tensor of shape'}", text)
    assert "on packed tensors" in text


@pytest.mark.parametrize("length", range(2, 10))
@pytest.mark.parametrize("start", [0, -1])
def test_one_element_too_many_in_place(length, start):
    def double(x):
        cells(x.contiguous(), len(x) + 1, start).mul_(2)

    assert "writes outside x, on packed" in finding(double, randn(length))


@pytest.mark.parametrize(
    "reduce", [torch.sum, torch.max, torch.min, lambda y: y[:-1].sum() + 0 * y[-1]]
)
@pytest.mark.parametrize("length", range(2, 9))
def test_a_read_that_could_change_the_result(reduce, length):
    def fn(other, x):
        return other + reduce(cells(x.contiguous(), len(x) + 1))

    assert "reads outside x, on packed" in finding(fn, randn(3), randn(length))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.uint8])
def test_a_copy_from_one_margin_to_another(dtype):
    def copy(x):
        source, out = x.contiguous().clone(), x.new_empty(x.shape)
        cells(out, len(x) + 1).copy_(cells(source, len(x) + 1))
        return out

    assert "writes outside result, on packed" in finding(copy, torch.arange(7).to(dtype))


def test_a_read_before_the_start_is_not_called_an_overflow():
    def pick(x, index):
        return cells(x.contiguous(), 1, int(index[0])).clone()

    text = finding(pick, randn(4, 8), torch.tensor([-100, 2]))
    assert ("reads outside x" in text, "overflow" in text) == (True, False)


def test_a_kernel_may_say_that_it_reaches_further():
    def fn(x):
        cells(y := x.contiguous().clone(), 1, len(x)).zero_()
        return y

    assert (
        "bounds were left out, as asked" in check_layouts(fn, (randn(7),), bounds=False).not_checked
    )


def test_fenced_memory_can_be_resized_then_and_later():
    kept = []

    def fn(x):
        kept.append(torch.zeros(3))
        grown = torch.add(x, 1, out=torch.empty(2).resize_(0))
        return grown + torch.empty(5).resize_(9).fill_(1).sum()

    assert check_layouts(fn, (randn(4, 8),)).compared
    assert kept[0].resize_(10**6)[:3].tolist() == [0, 0, 0]
    assert kept[1].share_memory_().is_shared()


FILE = """
    import ctypes
    from benchmarks.functions.kernels import cells
    MORE = 1

    def after(x):
        return cells(x.contiguous(), len(x) + MORE).clone()[: len(x)]

    def before(x):
        return cells(x.contiguous(), len(x) + MORE, -MORE).clone()[MORE:]

    def own(x):
        return cells(x.contiguous() * 2, len(x) + MORE).clone()[: len(x)]

    def writes(x):
        cells(y := torch.zeros(len(x)), len(x) + MORE).fill_(1)
        return y + x

    class Backward(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x.clone())
        backward = staticmethod(lambda _, grad: after(grad))

    def calls():
        yield from ((fn, (randn(7),)) for fn in (after, before, writes))
        yield own, (randn(16),)
        yield Backward.apply, (randn(7, requires_grad=True),)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="guard pages are for Linux")
def test_a_worker_sees_a_read_whose_value_is_not_used(calls_file, command, run_script, monkeypatch):
    text = FILE.replace("import ctypes", f"import sys; sys.path.append({sys.path[0]!r})")
    ran = command("check", calls_file(text), "--examples=0", "--jobs=1")
    assert {f["op"]: f["actual"] for f in ran.findings} == {
        "after": "it reads 1 element past the end of x",
        "before": "it reads 1 element before the start of x",
        "own": "it reads 1 element past the end of the tensor of shape (16,) from mul",
        "writes": "it writes 1 element past the end of the tensor of shape (7,) from zeros",
        "Backward": "it reads 1 element past the end of incoming_grad",
    }
    assert all(f["fault"].endswith("on packed tensors") for f in ran.findings)
    assert all(f["actual"] in run_script(f).stderr for f in ran.findings)
    assert command("check", "kernels.py", "--examples=0", "--no-bounds").status == 0
    calls_file(text.replace("MORE = 1", "MORE = 0"))
    assert not any(run_script(finding).returncode for finding in ran.findings)


def test_the_script_for_a_read_that_only_poison_shows(calls_file, command, run_script):
    text = """
        import ctypes
        MORE = 1

        def total(x):
            y = x.contiguous() * 2
            return torch.tensor(sum((ctypes.c_float * (len(y) + MORE)).from_address(y.data_ptr())))

        def calls(): yield total, (randn(7),)
    """
    [found] = command("check", calls_file(text), "--examples=0").findings
    assert found["fault"] == "reads outside the tensor of shape (7,) from mul, on packed tensors"
    assert run_script(found).returncode == 1
    calls_file(text.replace("MORE = 1", "MORE = 0"))
    assert run_script(found).returncode == 0
