"""Code as people write it prints the same with `import stridecheck.reference_impl as torch`."""

import pytest
import torch

from stridecheck import reference_impl
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.limits import layouts_only

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SPELLINGS = [
    "torch.transpose(input=a(2, 3), dim0=0, dim1=1)",
    "torch.sum(input=a(2, 3), axis=1, keepdims=True)",
    "a(2, 3).sum(axis=0)",
    "a(2, 1).squeeze(axis=1)",
    "torch.cat([a(2, 1), a(2, 1)], axis=1)",
    "torch.zeros(2, device='cpu', requires_grad=False)",
    "torch.ones_like(a(2), device=a(1).device)",
    "a(2).to('cpu', torch.int8).cpu().to(device='cpu', non_blocking=True)",
    "a(2).float(), a(2).byte(), a(2).bool(), a(2).type_as(z(1))",
    "a(2, 3).nelement(), a(2, 3).ndimension(), a(2).is_floating_point(), z(1).is_complex()",
    "torch.zeros(2, dtype=int, device=torch.device('cpu')), a(2).to(float), a(2).sum(dtype=bool)",
    "torch.numel(a(2, 3)), torch.is_tensor(a(1)), torch.is_tensor(1), 4 in a(2, 3), 6 in a(2, 3)",
    "x = a(2, 3); x.nbytes, x.itemsize, x.is_cuda, x._is_view(), x[0]._is_view(), x[:, range(2)]",
    "two = type('Two', (), {'__index__': lambda _: 2})(); a(6).view(3, two)[two]",
    "x = a(3); x.data[1:].zero_(); x",
    "[7, 8, 9][a(3)[1]], a(5)[a(3)[1] :], complex(z(1)), f'{a(3)[2]:3} {a(2)}'",
    "[(i, i.stride(), i.storage_offset()) for i in torch.where(a(2, 3).t() > 1)]",
    "torch.where(torch.tensor(2.0)), torch.where(a(1) > 0)",
]

PRINTED = [
    "a()",
    "a(2, 3, 2) - 4",
    "a(2, 1, 2, 2) > 3",
    "a(60).to(torch.int16)",
    "a(17).to(torch.int16)",
    "a(2, 30) * 0.25",
    "a(2, 2).double() - 1",
    "torch.zeros(2, 2)",
    "torch.tensor([1.0, 2000.0])",
    "torch.tensor([1e-5, 0.0, -0.0])",
    "torch.tensor([10.0, float('inf'), float('-inf')])",
    "torch.tensor([1 + 2j, 30 - 4.5j]).conj()",
    "z(20).cdouble()",
    "torch.tensor(1.5, dtype=torch.bfloat16)",
    "a(0), a(0, 3).float(), z(2)[:0], a(2, 0) > 0",
    "a(1001)",
    "a(7, 2, 80)",
]


@pytest.mark.parametrize("source", SPELLINGS + PRINTED)
def test_prints_the_same(evaluate, source):
    assert repr(evaluate(reference_impl, source)) == repr(evaluate(torch, source))


@pytest.mark.parametrize(
    "source", ["a(2).sum(axis=0, dim=0)", "torch.t(a(2), input=a(2))", "a(2).t(device='cpu')"]
)
def test_a_misplaced_keyword_is_refused(evaluate, library, source):
    with pytest.raises(TypeError):
        evaluate(library, source)


@pytest.mark.parametrize(
    "source",
    ["torch.ones(1, requires_grad=True)", "torch.ones(1, device='meta')", "a(1).to('meta')"],
)
def test_what_is_out_of_scope_is_not_ignored(evaluate, source):
    with pytest.raises(BadInput, match="only"):
        evaluate(reference_impl, source)


def test_what_the_reference_does_not_know_is_not_made_up():
    assert repr(reference_impl.arange(10, 12).resize_(3)) == "tensor([10, 11,  ?])"
    with layouts_only():
        assert repr(reference_impl.zeros(10**6, 10**6)) == "tensor(..., size=(1000000, 1000000))"
