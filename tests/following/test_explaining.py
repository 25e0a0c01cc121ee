import copy
import gc
import inspect
import io
import random
import re
import threading
import weakref
from itertools import count

import numpy
import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

from stridecheck import explaining
from stridecheck.reference_impl.explain.seams import Trail


def marked(function, mark):
    lines, first = inspect.getsourcelines(function)
    return [first + at for at, line in enumerate(lines) if line.rstrip().endswith(f"# {mark}")]


def line_of(place):
    return int(place.rpartition(":")[2])


def through_pointwise_ops_and_views():
    x = randn(2, 3, 4, 6).transpose(1, 2)  # cause
    x = (F.gelu(x) + randn(6)).double().unsqueeze(0)
    x.unflatten(-1, (2, 3))[:, 1].view(4, -1)  # symptom


def from_the_second_operand():
    plain, turned = randn(4, 1), randn(3, 4).t()  # cause
    (plain * turned).view(-1)  # symptom


def not_a_transpose_that_was_undone():
    x = randn(4, 6)[:, :4]  # cause
    x = x.t()
    x = x.t()
    x.view(-1)  # symptom


def not_a_transpose_that_was_copied_away():
    x = randn(4, 6).t()
    x = x.contiguous()
    x = x[:, :2]  # cause
    x.view(-1)  # symptom


def not_a_step_on_other_dimensions():
    x = randn(2, 3, 4, 5).transpose(0, 1)  # cause
    x = x[..., ::2]
    x = x.transpose(2, 3)
    x.view(6, 3, 4)  # symptom


def not_the_split_before_a_transpose():
    q, _, _ = randn(2, 5, 24).chunk(3, -1)
    q = q.view(2, 5, 2, 4)
    q = q.transpose(1, 2)  # cause
    q.view(4, 5, 4)  # symptom


def not_a_later_line_with_the_same_layout():
    x = randn(3, 4)
    first = x.t()  # cause
    second = x.t()
    first.view(second.numel())  # symptom


def not_the_operand_of_an_op_with_its_own_order():
    x = (randn(3, 3) + 9 * torch.eye(3)).t()
    x = torch.linalg.inv(x)  # cause
    x.view(-1)  # symptom


def a_torch_module():
    y, _ = nn.LSTM(4, 5, batch_first=True)(randn(2, 3, 4))  # cause
    y.tanh().view(-1, 5)  # symptom


def channels_last_weights():
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2))
    model.to(memory_format=torch.channels_last)  # cause
    model(randn(2, 1, 8, 8)).view(2, -1)  # symptom


def joined_and_resized():
    x = randn(2, 4, 4, 3).permute(0, 3, 1, 2)  # cause
    x = F.interpolate(torch.cat([x, x], 1), scale_factor=2.0)
    x.view_as(randn(2, 384))  # symptom


def in_place():
    x = randn(3, 4)
    x.t_()  # cause
    x.add_(1).unsqueeze_(0)
    x.view(size=(12,))  # symptom


def from_numpy():
    x = torch.from_numpy(numpy.zeros((4, 5, 3)).transpose(2, 0, 1))  # cause
    x.float().view(-1)  # symptom


def from_a_file():
    torch.save({"weight": randn(3, 4).t()}, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()))  # cause
    loaded["weight"].view(-1)  # symptom


def through_a_parameter_and_a_deep_copy():
    weight = nn.Parameter(randn(3, 4).T)  # cause
    copy.deepcopy(weight).detach().view(-1)  # symptom


def as_another_dtype():
    x = randn(4, 4).t()  # cause
    x.view(torch.int16)  # symptom


def in_a_backward_pass():
    class Flip(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x.clone())

        @staticmethod
        def backward(_, grad):
            grad = grad.contiguous().t()  # cause
            return grad.view(-1)  # symptom

    Flip.apply(randn(3, 4, requires_grad=True)).sum().backward()


@pytest.mark.parametrize(
    "code",
    [
        f
        for f in [*globals().values()]
        if inspect.isfunction(f) and f.__module__ == __name__ and marked(f, "symptom")
    ],
)
def test_a_refused_view_is_traced_to_its_cause(code):
    with pytest.raises(RuntimeError) as raised, explaining() as seen:
        code()
    (refusal,) = seen.refused_views
    assert [line_of(refusal.place)] == marked(code, "symptom")
    assert [*map(line_of, refusal.causes)] == marked(code, "cause")
    assert f"cause: {refusal.causes[0]}" in raised.value.__notes__[0]


STEPS = [
    "x = x.transpose(0, 1)",
    "x = x.transpose(-1, -2)",
    "x = x[..., 1:]",
    "x = x[:, ::2]",
    "x = x * 2",
    "x = x.contiguous()",
    "x = x.detach()",
    "x = x[None].expand(2, *x.shape)",
]


@pytest.mark.parametrize("seed", range(4))
def test_the_cause_is_a_step_that_can_change_a_layout_and_since_which_no_view_was_possible(seed):
    draw, refused = random.Random(seed), 0
    for _ in range(50):
        steps, scope, packed = draw.choices(STEPS, k=5), {"x": randn(7, 8, 9)}, []
        with explaining() as seen:
            for at, step in enumerate(steps):
                exec(compile("\n" * at + step, "steps.py", "exec"), scope)
                packed.append(scope["x"].is_contiguous())
            scope["x"].reshape(-1)
        for last in [event for event in seen.hidden_copies if "steps.py" not in event.place]:
            (at,) = (line_of(cause) - 1 for cause in last.causes)
            assert not any(packed[at:]), steps
            assert any(word in steps[at] for word in ("transpose", "[")), steps
            refused += 1
    assert refused > 20


def test_each_step_in_the_way_is_named():
    with explaining() as seen:
        x = randn(4, 6)[:, :4]
        x = x.t()
        x.reshape(16)
    assert "(t)" in str(seen).partition("cause: ")[2].partition("\n")[0]
    assert "(indexing)" in str(seen).partition("also in the way: ")[2]


def test_a_fix_is_in_the_words_of_the_line():
    rows = 6
    with pytest.raises(RuntimeError) as raised, explaining():
        (randn(2, 3, dtype=torch.float64, device="cpu").t() + 1).view(rows)
    [note] = raised.value.__notes__
    assert "(randn(2, 3, dtype=torch.float64, device='cpu').t() + 1).reshape(rows)" in note
    assert "No view of it gets nearer to shape (6,)" in note


@pytest.mark.parametrize(
    ("x", "view", "need"),
    [
        (randn(4, 4).t(), lambda x: x.view(torch.int16), "a last stride of 1"),
        (randn(5)[1:], lambda x: x.view(torch.int64), "an offset that is a multiple of 2"),
        (randn(2, 3), lambda x: x.view(dtype=torch.int64), "a last size that is a multiple of 2"),
        (randn(3, 5)[:, 1:], lambda x: x.view(torch.float64), "other strides that are multiples"),
        (randn(()), lambda x: x.view(torch.uint8), "a dimension"),
        (randn(5)[1:].view(2, 2), lambda x: torch.view_as_complex(x), "an offset"),
        (randn(2, 3).t(), lambda x: torch.view_as_complex(x), "a last stride of 1"),
    ],
)
def test_a_refused_view_as_another_dtype_gets_its_needs_and_fixes_that_work(x, view, need):
    with pytest.raises(RuntimeError) as raised, explaining():
        view(x)
    [note] = raised.value.__notes__
    said, _, fixes = note.partition("Fixes:")
    assert need in said.partition("This needs")[2]
    codes = re.findall(r"^ +((?:x|torch)\.\S+)", fixes, re.MULTILINE)
    assert codes
    assert all(eval(code, {"torch": torch, "x": x}).dtype != x.dtype for code in codes)


def test_a_view_that_is_refused_for_its_dtype_is_not_blamed_on_a_layout():
    with pytest.raises(RuntimeError), explaining() as seen:
        torch.view_as_complex(torch.arange(6).view(2, 3).t())
    assert seen.refused_views == []


def test_a_layout_from_before_the_block_is_blamed_on_no_line():
    x = randn(3, 4).t()
    with explaining() as seen:
        (x + 1).flatten()
    assert (seen.hidden_copies[0].causes, "cause: not seen" in str(seen)) == ([], True)


def test_copies_are_listed_once_for_each_line_and_largest_first():
    with explaining() as seen:
        for _ in range(3):
            randn(2, 3).t().contiguous()
            nn.Flatten()(randn(2, 3, 4).mT)
            randn(2, 3).reshape(6).contiguous().flatten()
            randn(2, 3, 4).mT.reshape(2, 2, 2, 3)
        torch.reshape(randn(30, 4).t(), (-1,))
    assert [(c.count, c.nbytes) for c in seen.hidden_copies] == [(1, 480), (3, 288), (3, 72)]


@pytest.mark.parametrize(
    ("code", "lost"),
    [
        ("y[1:].zero_()", 1),
        ("y[0] = 1", 1),
        ("y += 1", 1),
        ("torch.neg(y, out=y)", 1),
        ("F.relu(y, inplace=True)", 1),
        ("nn.init.normal_(y)", 1),
        ("torch._foreach_mul_([y], 2)", 1),
        ("y.requires_grad_(); y + 1", 0),
        ("x.view(-1).copy_(y)", 0),
        ("y.zero_(); x.t().copy_(y.view(4, 3))", 0),
        ("del x; y.zero_()", 0),
    ],
)
def test_a_write_to_a_copy_is_lost_unless_nobody_can_miss_it(code, lost):
    with explaining() as seen:
        exec(f"x = randn(3, 4); y = x.t().reshape(-1); {code}", {**globals()})
    assert len(seen.lost_writes) == lost


def test_a_thread_is_followed():
    with explaining() as seen:
        thread = threading.Thread(target=lambda: randn(3, 4).t().flatten())
        thread.start()
        thread.join()
    assert len(seen.hidden_copies) == 1


@pytest.mark.filterwarnings("ignore")
def test_the_code_runs_as_it_would_alone():
    def run():
        torch.manual_seed(0)
        attention, x = nn.MultiheadAttention(8, 2, batch_first=True).eval(), randn(2, 3, 8)
        with torch.no_grad():
            results = [attention(x, x, x, need_weights=False)[0]]
        results += [torch.vmap(lambda m: m.t().reshape(-1))(x), x[0].t().to_sparse().to_dense()]
        results += [torch.func.functionalize(lambda m: m.mT.flatten())(x)]
        results += [torch.jit.trace(lambda m: m.mT.flatten(), x)(x)]
        results += [torch.nested.nested_tensor([x[0], x[1, :2]]).transpose(1, 2).unbind()[0]]
        with torch.inference_mode():
            results += [x.mT.reshape(-1).add_(1)]
        return [(y.stride(), y.tolist()) for y in results], torch.empty(
            2, 3, device="meta"
        ).t().flatten().shape

    alone, original = run(), torch.from_numpy
    with explaining():
        assert run() == alone
    assert torch.from_numpy is original


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_compiled_code_runs_and_is_said_not_to_be_followed():
    attention, x = nn.MultiheadAttention(8, 2), randn(2, 3, 8)
    with explaining() as seen:
        for compiled in (
            torch.compile(attention, backend="eager", fullgraph=True),
            torch.jit.script(attention),
        ):
            torch.testing.assert_close(compiled(x, x, x), attention(x, x, x))
    assert "Compiled code was not followed" in str(seen)


def test_no_tensor_is_kept_and_no_history_grows():
    def train(steps):
        nonlocal state
        for _ in range(steps):
            state = (state.t() * 0.5).t() + data[:, : next(widths)].sum(1, keepdim=True)
            state.reshape(-1).add_(1)
        return sum(type(thing) is Trail for thing in gc.get_objects())

    data, widths = randn(4, 1000), count(1)
    with explaining() as seen:
        state = randn(3, 4).t()
        first = weakref.ref(state), weakref.ref(state.untyped_storage())
        early, late = train(200), train(600)
    assert (first[0](), first[1](), seen.hidden_copies[0].count) == (None, None, 800)
    assert 0 < late <= early
