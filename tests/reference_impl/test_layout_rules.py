"""Rules that are easy to get wrong, each checked on the reference and on PyTorch."""

import pytest
import torch

from stridecheck import reference_impl
from stridecheck.reference_impl.errors import BadInput, Unspecified, Why
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.limits import layouts_only

# Source, then the shape, strides and offset of its last expression.
LAYOUTS = [
    ("a(2, 3).t().view(1, 3, 1, 2)", (1, 3, 1, 2), (3, 1, 6, 3), 0),
    ("a(4).as_strided((2, 1), (1, 7)).view(2, 1)", (2, 1), (1, 7), 0),
    ("a(0, 3).t().view(3, 0)", (3, 0), (1, 3), 0),
    ("a(0, 3).t().view(0, 3)", (0, 3), (3, 1), 0),
    ("a(6)[::2].flatten()", (3,), (2,), 0),
    ("a(6)[::2].ravel()", (3,), (1,), 0),
    ("a(3).expand(1, 3)", (1, 3), (3, 1), 0),
    ("a().expand(1, 1)", (1, 1), (0, 0), 0),
    ("a(2, 3).unsqueeze(0)", (1, 2, 3), (6, 3, 1), 0),
    ("a(4)[9:]", (0,), (1,), 4),
    ("a(2, 3).diagonal(3)", (0,), (4,), 0),
    ("a().unfold(0, 0, 1)", (0,), (1,), 0),
    ("a(4).as_strided((0,), (1,), 100)", (0,), (1,), 100),
    ("a(4)[2:].as_strided((2,), (1,), 1)", (2,), (1,), 1),
    ("a(0).chunk(3)[2]", (0,), (1,), 0),
    ("a(0).repeat(-1)", (0,), (1,), 0),
    ("a(3, 4).t()[::2].clone()", (2, 3), (1, 2), 0),
    ("a(2).as_strided((2, 1), (1, 9)).clone()", (2, 1), (1, 9), 0),
    ("a(2, 1, 2, 2).contiguous(memory_format=last)", (2, 1, 2, 2), (4, 4, 2, 1), 0),
    ("a(2, 1, 2, 2).to(memory_format=last)", (2, 1, 2, 2), (4, 1, 2, 1), 0),
    ("a(2, 3).t().to(memory_format=torch.contiguous_format)", (3, 2), (1, 3), 0),
    ("a(2, 0, 2, 2).clone(memory_format=last)", (2, 0, 2, 2), (0, 1, 0, 0), 0),
    ("a(3, 2)[1:].view(torch.int16)", (2, 8), (8, 1), 8),
    ("torch.view_copy(a(2, 3).t(), (6,))", (6,), (1,), 0),
    ("torch.empty_strided((2, 1), (3, -1))", (2, 1), (3, 1), 0),
    ("a(2, 3).t().resize_(3, 2)", (3, 2), (1, 3), 0),
    ("a(2, 3).t().resize_(2, 3)", (2, 3), (3, 1), 0),
    ("a(2, 2).t().set_(a(9)[1:], 2, (2, 2))", (2, 2), (1, 2), 3),
    ("a(9)[:0:3].set_()", (0,), (3,), 0),
    ("z(6)[::2, None].conj().squeeze_()", (3,), (2,), 0),
    ("z(6)[::2].conj().squeeze_(0)", (3,), (2,), 0),
    ("z(6)[2::9].conj()[None].squeeze_(0)", (1,), (1,), 2),
    ("z(6).view(2, 3).mH.resize_as_(a(4))", (4,), (1,), 0),
]

VALUES = [
    ("torch.arange(0, 2.5, dtype=torch.int32)", [0, 1, 2]),
    ("torch.arange(1, 0, -0.25)", [1, 0.75, 0.5, 0.25]),
    ("torch.tensor([-3], dtype=torch.uint8)", [253]),
    ("torch.tensor([0.1, 1e10], dtype=torch.float16)", [0.0999755859375, float("inf")]),
    ("torch.tensor([1 / 3], dtype=torch.bfloat16)", [0.333984375]),
    ("z(2).conj().imag", [-1, -2]),
    ("torch.as_strided_copy(z(4)[::2].conj(), (2,), (1,))", [-1j, -3j]),
    ("x = z(4); x[1:, None].conj().squeeze_(1); x", [1j, 2j, 3j, 4j]),
    ("x = z(4); x[::2].conj().resize_as_(a(1, 1)); x", [1j, 2j, 3j, 4j]),
    ("x = a(2); x.view(torch.uint8)[1] = 1; x", [256, 1]),
]

REFUSED = [
    ("a(0).view(0, -1)", RuntimeError),
    ("a(2).unflatten(5, ())", RuntimeError),
    ("a(2).narrow(1, 0, 1)", IndexError),
    ("a(2).narrow_copy(1, 0, 1)", RuntimeError),
    ("a(2).narrow(0, 3, -1)", RuntimeError),
    ("a(2).narrow_copy(0, 3, -1)", IndexError),
    ("a(2)[::-1]", ValueError),
    ("a(2, 3)[..., ..., 1:]", IndexError),
    ("torch.slice_copy(a(2), 0, 0, 1, -1)", RuntimeError),
    ("a().unbind()", IndexError),
    ("a().split(1)", RuntimeError),
    ("a(2).mT", RuntimeError),
    ("a(1).expand(2**62, 4)", RuntimeError),
    ("a(2)[:].detach_()", RuntimeError),
    ("z(2).conj().view(torch.int64)", RuntimeError),
    ("torch.tensor([128], dtype=torch.int8)", RuntimeError),
    ("torch.tensor([[1], []])", ValueError),
    ("a(2).view(2.0)", TypeError),
    ("a(2).transpose(0, 0.0)", TypeError),
]

ITSELF = {
    "x.flatten(1)": True,
    "x.contiguous()": True,
    "x.to(torch.int64)": True,
    "x.real": True,
    "x.conj()": True,
    "+x": True,
    "x.reshape(2, 3)": False,
    "x.detach()": False,
    "x.to(torch.int64, copy=True)": False,
}

MISHANDLED = [
    "a(0).expand(-2, 0)",
    "a(4).as_strided((-1, 0), (1, 1))",
    "a(4).resize_(-1, 0)",
    "a(9)[::8].set_(a(2), 0, (2,))",
    "a(1).expand(3).resize_(3, memory_format=torch.contiguous_format)",
]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(("source", "shape", "strides", "offset"), LAYOUTS)
def test_layout(evaluate, library, source, shape, strides, offset):
    x = evaluate(library, source)
    assert (x.shape, x.stride(), x.storage_offset()) == (shape, strides, offset)


@pytest.mark.parametrize(("source", "values"), VALUES)
def test_values(evaluate, library, source, values):
    assert evaluate(library, source).tolist() == values


@pytest.mark.parametrize(("source", "error"), REFUSED)
def test_refused(evaluate, library, source, error):
    with pytest.raises(error):
        evaluate(library, source)


@pytest.mark.parametrize(("source", "same"), ITSELF.items())
def test_returns_its_operand_itself(evaluate, library, source, same):
    assert evaluate(library, f"x = a(2, 3); ({source}) is x") is same


def test_a_refused_format_leaves_the_tensor_resized(library):
    x = library.arange(4)
    with pytest.raises(RuntimeError):
        x.resize_(2, 2, memory_format=library.channels_last)
    assert x.shape == (2, 2)


@pytest.mark.parametrize("source", MISHANDLED)
def test_unspecified_where_pytorch_builds_an_invalid_tensor(evaluate, source):
    with pytest.raises(Unspecified) as caught:
        evaluate(reference_impl, source)
    assert caught.value.why is Why.MISHANDLED
    x = evaluate(torch, source)
    needed = Layout(tuple(x.shape), x.stride()).extent * x.element_size()
    assert min(x.shape) < 0 or x.untyped_storage().nbytes() < needed


@pytest.mark.parametrize(
    "change",
    [
        "x[::2, None].conj().squeeze_(1)",
        "x.view(1, 2, 4).mH.squeeze_(0)",
        "x.conj().imag[None].squeeze_(0)",
        "x[::2].conj().resize_as_(a(1, 2))",
        "x.conj().resize_as_(a(1, 2, 2, 2), memory_format=last)",
    ],
)
def test_unspecified_where_pytorch_overwrites_elements_to_change_a_layout(evaluate, change):
    source = f"x = z(8); {change}; x"
    with pytest.raises(Unspecified) as caught:
        evaluate(reference_impl, source)
    assert caught.value.why is Why.MISHANDLED
    assert evaluate(torch, source).tolist() != evaluate(torch, "z(8)").tolist()


@pytest.mark.parametrize(
    "source",
    [
        "torch.arange(10**12)",
        "torch.zeros(10**6, 10**6)",
        "torch.full((10**6, 10**6), 1)",
        "a(2).repeat(10**6, 10**6)",
        "a(1).expand(10**12).contiguous()",
        "torch.expand_copy(a(1), (10**12,))",
        "a(2).expand(10**12, 2).reshape(-1)",
        "a(1).resize_(10**12)",
    ],
)
def test_a_huge_tensor_is_refused_but_its_layout_can_be_followed(evaluate, source):
    with pytest.raises(BadInput, match="past the limit"):
        evaluate(reference_impl, source)
    with layouts_only():
        assert evaluate(reference_impl, source).numel() >= 10**12


def test_too_many_pieces_are_refused(evaluate):
    with pytest.raises(BadInput, match="pieces is past the limit"):
        evaluate(reference_impl, "a(1).expand(10**12).unbind()")
