"""Rules of writes, indexing and arithmetic, each checked on the reference and on PyTorch."""

import pytest
import torch

from stridecheck import reference_impl
from stridecheck.reference_impl.dtypes import DTYPES
from stridecheck.reference_impl.errors import BadInput, Unspecified, Why
from stridecheck.reference_impl.limits import layouts_only

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Source, then the shape, strides and offset of its last expression.
LAYOUTS = [
    ("a(3, 2).t() + a(2, 3)", (2, 3), (1, 2), 0),
    ("a(2, 3) + a(3, 2).t()", (2, 3), (3, 1), 0),
    ("a(3).expand(2, 3) + a(3, 2).t()", (2, 3), (1, 2), 0),
    ("a(3).expand(2, 3) + a(3, 2).t().to(torch.float32)", (2, 3), (3, 1), 0),
    ("-a(3, 1).t()", (1, 3), (3, 1), 0),
    ("a(3, 1).t() + 1", (1, 3), (1, 1), 0),
    ("a(2, 0).t() + 1", (0, 2), (1, 0), 0),
    ("-a(2, 2, 1, 3).permute(0, 3, 1, 2)", (2, 3, 2, 1), (6, 1, 3, 3), 0),
    ("torch.where(a(3, 2).t() > 0, a(2, 3), 0)", (2, 3), (1, 2), 0),
    ("torch.neg(a(2, 3).t(), out=a(8)[3:3])", (3, 2), (1, 3), 3),
    ("a(2, 3, 4).permute(2, 1, 0)[[0, 1]]", (2, 3, 2), (6, 1, 3), 0),
    ("a(2, 3, 4, 5)[:, [0], :, [0]]", (1, 2, 4), (8, 4, 1), 0),
    ("a(4, 3)[torch.tensor(2)]", (3,), (1,), 6),
    ("a(3)[False]", (0, 3), (3, 1), 0),
    ("a(3, 2).t().flip(0)", (2, 3), (1, 2), 0),
    ("a(3, 2).t().roll(1, 0)", (2, 3), (3, 1), 0),
    ("a(4)[2:2:2].roll(2)", (0,), (2,), 0),
    ("torch.cat([a(2, 2, 2, 3).permute(0, 3, 1, 2)] * 2)", (4, 3, 2, 2), (12, 1, 6, 3), 0),
    ("torch.cat([a(2, 2, 2, 3).permute(0, 3, 1, 2), a(0)])", (2, 3, 2, 2), (12, 4, 2, 1), 0),
    ("torch.stack([a(2, 2, 3).permute(2, 0, 1)] * 2)", (2, 3, 2, 2), (12, 4, 2, 1), 0),
    ("a(8)[1::2].slice_scatter(a(2), 0, 2)", (4,), (2,), 1),
    ("a(3)[1:].expand(2, 2).select_scatter(a(2), 0, 0)", (2, 2), (2, 1), 0),
    ("a(2, 3, 4).permute(2, 1, 0).sum(1)", (4, 2), (2, 1), 0),
]

# Source, then the values of its last expression. They are compared as text, for the sign of zero.
VALUES = [
    ("x = a(4); x[::2].add_(x[1::2]); x", [1, 1, 5, 3]),
    ("x = a(3); x += x; x", [0, 2, 4]),
    ("x = a(3); x //= 2; x", [0, 0, 1]),
    ("x = a(2, 2); x.copy_(x[0].expand(2, 2))", [[0, 1], [0, 1]]),
    ("x = a(1).expand(2); x.copy_(x[:])", [0, 0]),
    ("x = a(3); x.fill_(x[2])", [2, 2, 2]),
    ("a(1).expand(2).fill_(7)", [7, 7]),
    ("x = a(1).expand(2); x[[0]] = 7; x", [7, 7]),
    ("(a(3) - 2).unfold(0, 2, 1).abs_()", [[2, 1], [1, 0]]),
    ("a(3).unfold(0, 2, 1).mul_(0)", [[0, 0], [0, 0]]),
    ("x = a(2); x[[1, 1]] = torch.tensor([5, 5]); x", [0, 5]),
    ("x = a(3) > 0; x[x] = False; x", [False, False, False]),
    ("x = a(2); x[x > 0] = torch.tensor([7.0]); x", [0, 7]),
    ("x = a(2); x[:] = a(1, 1, 2) + 5; x", [5, 6]),
    ("a(3, 2)[[[0, 1], [1, 1]]]", [1, 3]),
    ("a(2, 2, 2)[1, a(2, 2) > 1]", [6, 7]),
    ("x = torch.tensor([1 + 2j, 3 + 4j, 5 + 6j]); x[1:].add_(x.conj()[:2])", [4 + 2j, 8 + 2j]),
    ("x = torch.tensor([1 + 2j]); x.conj().imag.add_(5); x", [1 - 3j]),
    ("z(1).conj().imag.half()", [-1.0]),
    ("torch.ones(2).half().copy_(z(2).conj().imag)", [-1.0, -2.0]),
    ("torch.ones(0).half().copy_(z(0).cfloat().conj().imag)", []),
    ("torch.tensor([1], dtype=torch.uint8) == 257", [True]),
    ("torch.tensor([1], dtype=torch.uint8).fill_(-255)", [1]),
    ("torch.tensor([-128], dtype=torch.int8).abs()", [-128]),
    ("torch.tensor([True, False]).add(True, alpha=2)", [True, True]),
    ("2 - a(2)", [2, 1]),
    ("-7 // (a(2) + 2)", [-4, -3]),
    ("torch.tensor([-0.0, 1.0]) // torch.tensor([2.0, 0.0])", [-0.0, float("inf")]),
    ("a(2).copysign(-0.0)", [-0.0, -1.0]),
    ("torch.tensor([-0.0]).sum()", 0.0),
    ("a(3).clamp_(2, 1)", [1, 1, 1]),
    ("a(2).where(a(2) > 0, 9)", [9, 1]),
    ("torch.tensor([[1, 3], [3, 0]]).t().argmax()", 1),
    ("a(2, 2).sum(())", 6),
    ("a(2, 3).gather(1, torch.tensor([[2, 0]]))", [[2, 0]]),
    ("a(2, 2).float().gather(0, a(2, 1).expand(2, 2))", [[0.0, 1.0], [2.0, 3.0]]),
    ("a(4)[2:].as_strided_scatter(a(1) + 9, (1,), (1,), 3)", [2, 9]),
]

REFUSED = [
    ("x = a(1); torch.gather(x, 0, x, out=x)", RuntimeError),
    ("a(1).expand(2).add_(1)", RuntimeError),
    ("a(1).expand(2).fill_(torch.tensor(1))", RuntimeError),
    ("x = a(1).expand(2); x[:] = 1; x", RuntimeError),
    ("torch.tensor([1j]).expand(2).conj().zero_()", RuntimeError),
    ("x = a(3); x[1:].copy_(x[:2])", RuntimeError),
    ("x = a(2, 2); x.add_(x.t())", RuntimeError),
    ("x = a(2); x[None].copy_(x)", RuntimeError),
    ("x = a(4)[::2]; x[[1, 0]] = x; x", RuntimeError),
    ("x = a(2); x[[0]] = torch.tensor([1.0]); x", RuntimeError),
    ("x = a(2); x[:] = [1, 2]; x", TypeError),
    ("x = a(1); torch.add(x, a(2), out=x)", RuntimeError),
    ("a(2).add_(0.5)", RuntimeError),
    ("a(2).add_(a(1, 2))", RuntimeError),
    ("a(2).add(1, alpha=1.0)", RuntimeError),
    ("a(2) + 2**64", OverflowError),
    ("a(2) // 0", RuntimeError),
    ("a(2).fill_(1j)", RuntimeError),
    ("a(2).clamp_(a(2), 1)", TypeError),
    ("torch.where(a(2) > 0, a(2), 1, out=a(2))", TypeError),
    ("a(2)[[2]]", IndexError),
    ("a(2)[a(3) > 0]", IndexError),
    ("a(2, 2)[[0, 0], [0, 0, 0]]", IndexError),
    ("a(2, 2).index_select(0, torch.tensor([-1]))", IndexError),
    ("a(2, 2).index_select(1, torch.tensor([-1]))", RuntimeError),
    ("torch.stack([])", RuntimeError),
    ("a(4).slice_scatter(a(1), 0, 2)", RuntimeError),
    ("a(0).argmax()", IndexError),
]

UNSPECIFIED = [
    ("a(3).unfold(0, 2, 1).add_(1)", Why.WRITE_ORDER),
    ("x = a(6); x[2::2].copy_(x[:4:2])", Why.WRITE_ORDER),
    ("x = a(2); x[[1, 1]] = a(2); x", Why.WRITE_ORDER),
    ("x = a(2, 2); torch.sum(x, 0, out=x[0])", Why.WRITE_ORDER),
    ("torch.empty(2) + 1", Why.UNKNOWN_VALUE),
    ("torch.ones(1) + 0.1", Why.INEXACT),
    ("torch.ones(1, dtype=torch.float64) + 2.0**-60", Why.INEXACT),
    ("torch.tensor([2.0**27 + 1], dtype=torch.float64) * (2**27 + 1)", Why.INEXACT),
    ("torch.tensor([2.0**24, 1, -1]).sum()", Why.INEXACT),
    ("torch.tensor([1 + 1j]).abs()", Why.INEXACT),
    ("a(1).copy_(torch.tensor([2.0**70]))", Why.OUT_OF_RANGE),
    (
        "x = torch.ones(3); torch.cat([x[:, None] + 1], 1, out=x.as_strided((3, 1), (1, 0)))",
        Why.MISHANDLED,
    ),
    ("torch.ones(1, dtype=torch.float16).copy_(torch.tensor([1j]).conj().imag)", Why.MISHANDLED),
    ("z(1).conj().imag.copy_(torch.ones(1, dtype=torch.float16))", Why.MISHANDLED),
    ("x = torch.ones(4); x.copy_(x.view(torch.float16)[1:5])", Why.MISHANDLED),
    ("x = a(2); torch.stack([x, x], out=x)", Why.MISHANDLED),
    ("a(2, 2).float().gather(0, a(2, 1).int().expand(2, 2))", Why.MISHANDLED),
]


@pytest.mark.parametrize(("source", "shape", "strides", "offset"), LAYOUTS)
def test_layout(evaluate, library, source, shape, strides, offset):
    x = evaluate(library, source)
    assert (x.shape, x.stride(), x.storage_offset()) == (shape, strides, offset)


@pytest.mark.parametrize(("source", "values"), VALUES)
def test_values(evaluate, library, source, values):
    assert repr(evaluate(library, source).tolist()) == repr(values)


@pytest.mark.parametrize(("source", "refusal"), REFUSED)
def test_refused(evaluate, library, source, refusal):
    with pytest.raises(refusal) as raised:
        evaluate(library, source)
    assert raised.type is refusal


@pytest.mark.parametrize(("source", "why"), UNSPECIFIED)
def test_unspecified(evaluate, source, why):
    with pytest.raises(Unspecified) as raised:
        evaluate(reference_impl, source)
    assert raised.value.why is why


@pytest.mark.parametrize("name", DTYPES)
def test_promotion_agrees_with_torch(name):
    def dtype_of_product(library, shape, other):
        x = library.ones(shape, dtype=getattr(library, name))
        if isinstance(other, tuple):
            other = library.ones(other[0], dtype=getattr(library, other[1]))
        try:
            return str(torch.result_type(x, other) if library is torch else (x * other).dtype)
        except BadInput:
            return "torch.complex32"
        except Unspecified:
            return "torch.bcomplex32"

    others = [True, 1, 1.0, 1j, *[(shape, dtype) for shape in ((), (1,)) for dtype in DTYPES]]
    for shape in ((), (1,)):
        for other in others:
            expected = dtype_of_product(torch, shape, other)
            assert dtype_of_product(reference_impl, shape, other) == expected, (shape, other)


def test_a_write_that_stops_halfway_leaves_only_its_targets_unknown():
    x = reference_impl.arange(3)
    with pytest.raises(IndexError):
        x[[0, 5]] = 9
    assert x.tolist() == [None, 1, 2]


def test_a_tensor_is_unequal_to_what_is_not_a_number():
    assert [None, reference_impl.arange(2)].count(None) == 1


LARGE = [
    ("x.transpose(1, 2) + 1", (32, 2048, 12, 64), (1572864, 64, 131072, 1)),
    ("x.add_(x[0].clone()).fill_(0).copy_(x * 2)", (32, 12, 2048, 64), (1572864, 131072, 64, 1)),
    ("x[:, [0]] = 1; x[x > 0] = 0; x[:, [0, 1]]", (32, 2, 2048, 64), (262144, 131072, 64, 1)),
    ("torch.cat([x, x.flip(0), x.roll(1)], 3).sum((0, 1))", (2048, 192), (192, 1)),
    ("x.select_scatter(x[0], 0, 1).argmax(2)", (32, 12, 64), (768, 64, 1)),
    ("x.index_select(0, a(1))", (1, 12, 2048, 64), (1572864, 131072, 64, 1)),
]


@pytest.mark.parametrize(("source", "shape", "strides"), LARGE)
def test_layouts_alone(evaluate, source, shape, strides):
    with layouts_only():
        x = evaluate(reference_impl, f"x = torch.zeros(32, 12, 2048, 64); {source}")
    assert (x.shape, x.stride()) == (shape, strides)


@pytest.mark.parametrize(
    "source",
    ["x + 1", "x.fill_(0)", "x.sum()", "x.roll(1)", "x[[0]]", "x[[0]] = 1; x", "torch.stack([x])"],
)
def test_a_huge_broadcast_is_refused(evaluate, source):
    with pytest.raises(BadInput, match="past the limit"):
        evaluate(reference_impl, f"x = a(1).expand(2, 10**12); {source}")


@pytest.mark.parametrize(("op", "error"), [("sum", IndexError), ("flip", RuntimeError)])
def test_a_repeated_dimension_before_one_that_is_out_of_range(library, op, error):
    with pytest.raises(error):
        getattr(library.arange(2), op)((0, 0, 1))
