"""What is tried, whose a difference is, and what is no excuse."""

import os
from dataclasses import dataclass
from functools import partial

import pytest
import torch
from torch import nn, randn

from benchmarks.functions import right, wrong
from benchmarks.functions.kernels import as_packed, learnt
from stridecheck import check_layouts
from stridecheck.conformance.calls.judging.refusals import site_of
from tests.calls.test_check_layouts import Flawed, finding

check = partial(check_layouts, examples=0)


def layouts_met(fn, *args, **options):
    """Those of the tensor that `fn` picks out."""
    met = set()

    def note(*args):
        met.add(((x := fn(*args)).stride(), x.storage_offset(), x.is_neg()))
        return x.detach() * 2

    check_layouts(note, args, **{"examples": 0} | options)
    return met


def test_the_layouts_of_real_models_are_always_tried():
    heads = randn(2, 5, 3, 64).transpose(1, 2)
    pieces = [randn(2, 3, 5, 128).chunk(2, -1)[0], randn(2, 3, 192).unfold(2, 64, 32), heads]
    met = layouts_met(lambda x: x, heads.contiguous())
    assert {(x.stride(), 0, False) for x in pieces} <= met
    assert any(offset and offset % 64 == 0 for _, offset, _ in met)


def test_the_negative_bit_is_tried_if_it_is_asked_for_or_given():
    fn, x = right.ignores_the_negative_bit, randn(4, 8)
    assert "lazily negated" in finding(fn, x, extra_layouts=["negative"])
    assert "lazily negated" in finding(fn, torch.complex(x, x).conj().imag)


@pytest.mark.parametrize(("shape", "dims"), [((8,), set()), ((4, 8), {0}), ((3, 4, 8), {0, 1})])
def test_far_strides_are_on_outer_dimensions(shape, dims):
    met = layouts_met(lambda x: x, randn(shape))
    assert {dim for strides, *_ in met for dim, s in enumerate(strides) if s > 2**20} == dims


@pytest.mark.parametrize("pick", [lambda w: w, lambda w: w.grad])
def test_a_parameter_is_never_far_or_overlapping(pick):
    met = layouts_met(pick, wrong.parameter(grad=randn(3, 8)), examples=20)
    assert len(met) > 5
    assert all(min(strides) > 0 and 3 <= max(strides) < 2**20 for strides, *_ in met)


def test_shared_memory_that_is_written_is_not_tried():
    def shift(a, b):
        a.copy_(b + 1)

    x = randn(9, 4)
    assert check(shift, (x[1:], x[:-1])).compared


@dataclass(slots=True, frozen=True)
class Box:
    weight: torch.Tensor

    def scale(self, x):
        return scale(x, self.weight)


def scale(x, weight):
    return x * as_packed(weight)


@pytest.mark.parametrize(
    ("hold", "name"),
    [
        (lambda w: lambda x: scale(x, w), "w"),
        (lambda w: lambda x, bound=w: scale(x, bound), "bound"),
        (lambda w: partial(scale, weight=w), "weight"),
        (lambda w: partial(lambda first, x: scale(x, first), w), "first"),
        (lambda w: Box(w).scale, "self.weight"),
        (lambda w: torch.no_grad()(Box(w).scale), "self.weight"),
    ],
)
def test_a_tensor_is_varied_however_the_function_holds_it(hold, name):
    fn, x = hold(randn(8)), randn(4, 8)
    assert f"when {name} is gapped" in finding(fn, x)
    assert name not in check(fn, (x,), skip_args=name.partition(".")[0]).varied


CACHE = torch.zeros(4, 8)


def test_what_is_written_to_a_global_is_compared():
    assert "left in CACHE" in finding(lambda k: CACHE.copy_(as_packed(k)).dim() * k, randn(4, 8))
    assert not CACHE.any()


def test_one_parameter_that_is_refused_does_not_hide_another():
    class Two(nn.Linear):
        def forward(self, x):
            assert self.weight.is_contiguous()
            return x @ self.weight + as_packed(self.bias)

    assert "when self.bias is gapped" in finding(Two(8, 8), randn(4, 8), examples=0)


def test_a_function_that_needs_its_own_tensors_memory_keeps_it():
    table = randn(8)
    address = table.data_ptr()

    def add(x):
        assert table.data_ptr() == address
        return x + table

    checked = check(add, (randn(4, 8),))
    assert (checked.varied, "fails on copies of them" in str(checked)) == (("x",), True)


def test_an_optimizers_step_needs_no_argument():
    weight = wrong.parameter(grad=randn(3, 8))
    assert len(check(torch.optim.SGD([weight], 0.1).step, ()).varied) == 2


def test_pytorchs_bug_on_a_layout_that_a_module_never_has_is_only_listed():
    class Squash(nn.Linear):
        def forward(self, x):
            return x @ self.weight.tanh()

    with Flawed(lambda x: not x.is_contiguous()):
        assert "own aten.tanh is wrong" in str(check(Squash(8, 8), (randn(4, 8),)))


@pytest.mark.parametrize("steps_before", [0, 1])
@pytest.mark.parametrize(
    ("kind", "culprit"),
    [
        (partial(torch.optim.AdamW, fused=True), "aten._fused_adamw_"),
        (partial(torch.optim.SGD, momentum=0.9, fused=True), "aten._fused_sgd_"),
        (partial(torch.optim.LBFGS, max_iter=1), "LBFGS."),
    ],
)
def test_a_training_step_is_not_blamed_for_pytorchs_optimizer(kind, culprit, steps_before):
    model = nn.Linear(8, 8)
    optimizer = kind(model.parameters(), lr=0.01)

    def step(x, read=torch.clone):
        def loss():
            optimizer.zero_grad()
            (value := model(read(x)).square().mean()).backward()
            return value.detach()

        return optimizer.step(loss)

    for _ in range(steps_before):
        step(randn(4, 8))
    assert f"PyTorch's own {culprit}" in str(check(step, (randn(4, 8),)))
    assert "when x is transposed" in finding(step, randn(4, 8), as_packed)


def test_pytorchs_layer_may_raise_for_what_a_module_has_misread():
    class Gate(nn.Module):
        def __init__(self):
            super().__init__()
            self.chances = nn.Buffer(torch.rand(8))

        def forward(self, x):
            return nn.functional.binary_cross_entropy(as_packed(self.chances), x)

    assert "when self.chances is gapped" in finding(Gate(), torch.rand(8))


def test_a_misread_is_not_excused_by_an_error_that_speaks_of_strides():
    class Pool(nn.Module):
        def __init__(self):
            super().__init__()
            self.chances = nn.Buffer(torch.rand(8))

        def forward(self, x):
            is_sane = (as_packed(self.chances).abs() <= 1).all()
            return nn.functional.max_pool1d(x, 2, stride=int(is_sane))

    assert "when self.chances is gapped" in finding(Pool(), randn(2, 8))


def test_pytorchs_layer_may_raise_for_a_size_that_a_module_took_from_a_stride():
    class Norm(nn.Linear):
        def forward(self, x):
            return nn.functional.layer_norm(x @ self.weight, [self.weight.stride(0)])

    assert "when self.weight is" in finding(Norm(8, 8), randn(4, 8))


def test_rules_that_are_not_run_are_named():
    class Double(right.SavesAContiguousCopy):
        jvp = staticmethod(lambda ctx, tangent: tangent)

    said = str(check(Double.apply, (learnt(4, 8),)))
    assert "the forward-mode rule of Double was not run" in said
    assert "second-order gradients, as" in said
    assert "forward-mode" not in str(check(right.SavesAContiguousCopy.apply, (learnt(4, 8),)))


def test_a_difference_that_does_not_repeat_is_not_put_down_to_rounding():
    strides = []

    def one_call_late(x):
        strides.append(x.stride())
        is_stale = strides[-2:] == [(2048, 1), (1, 64)]
        return x.sum(1).sub(1).mul(1e3).sin() + is_stale

    assert "when x is transposed" in finding(one_call_late, randn(64, 2048), examples=0)


def breaks_ties_by_layout(x):
    return x.argmax(1) if x.is_contiguous() else x.shape[1] - 1 - x.flip(1).argmax(1)


def test_noise_excuses_a_few_elements_and_counts_them():
    x = randn(32, 8)
    x[:3, :2] = 9
    checked = check(breaks_ties_by_layout, (x,), skip_layouts=["expanded", "overlapping"])
    assert "up to 3 of the 32 elements of result" in str(checked)


def test_noise_does_not_excuse_most_of_a_result():
    x = randn(32, 8)
    x[:30, :2] = 9
    with pytest.raises(ValueError, match="30 of the 32 elements of result"):
        check(breaks_ties_by_layout, (x,))


@pytest.mark.parametrize(("rows", "passes"), [(1, True), (3, False)])
def test_chance_does_not_excuse_most_of_a_result(rows, passes):
    def noisy(x):
        y = x * 2
        y[:rows] += torch.tensor([*os.urandom(8)])
        return y

    if passes:
        assert "8 of the 32 elements of result differ" in str(check(noisy, (randn(4, 8),)))
    else:
        with pytest.raises(ValueError, match="24 of the 32 elements of result differ"):
            check(noisy, (randn(4, 8),))


def test_an_own_tolerance_binds_pytorchs_rounding_too():
    assert "wrong result" in finding(lambda x: x.sum(), randn(64, 257), rtol=0, atol=0)


def test_scratch_can_name_a_result_whose_written_part_is_then_compared():
    x, padded = randn(4, 4), wrong.leaves_padding_unwritten
    assert "16 of the 32 elements of result are never" in str(check(padded, (x,), scratch="result"))
    assert "transposed" in finding(lambda x: padded(as_packed(x)), x, scratch="result")
    assert check(lambda x: (x * 2, as_packed(x)), (x,), scratch="result[1]").compared


def test_scratch_can_name_an_input_that_is_overwritten():
    fn, x = wrong.KeepsItsGradientInItsInput.apply, learnt(4, 8)
    assert "increment_version" in finding(fn, x)
    assert check(fn, (x,), scratch="x", skip_layouts="expanded").compared


def test_a_fault_of_every_layout_hides_none_of_one_layout():
    text = finding(lambda x: wrong.leaves_padding_unwritten(as_packed(x)), randn(4, 4))
    assert ("partly written" in text, "when x is transposed" in text) == (True, True)


@pytest.mark.parametrize(
    ("accepts", "words"),
    [
        (torch.Tensor.is_contiguous, "x must be contiguous"),
        (lambda x: x.stride(-1) == 1, "x must have a last stride of 1"),
        (lambda x: x.data_ptr() % 16 == 0, "x must be aligned to 16 bytes"),
        (lambda x: 0 not in x.stride(), "x must not be expanded"),
        (lambda x: x.stride(0) < 2**20, "x must be within reach of a 32-bit index"),
        (
            lambda x: x.is_contiguous() or x.t().is_contiguous(),
            "x must have no gaps and no overlap",
        ),
        (
            lambda x: x.is_contiguous() and not x.storage_offset(),
            "x must be contiguous, and start its storage",
        ),
    ],
)
def test_what_is_accepted_is_said_in_words(accepts, words):
    def picky(x):
        if not accepts(x):
            raise LookupError("no")
        return x * 2

    said = check_layouts(picky, (randn(4, 8),)).not_checked
    assert f"the layouts that it refuses: {words}" in said


def test_layouts_that_must_match_are_said_to():
    def add(a, b):
        assert a.stride() == b.stride()
        return a + b

    assert "unless others are laid out to match" in str(check(add, (randn(4, 8), randn(4, 8))))


def test_a_buffer_that_is_rewritten_with_its_own_values_may_not_be_expanded():
    sizes = torch.ones(2, 4)
    assert check(lambda x: x * sizes.data.mul_(1), (randn(2, 4),)).refused


def test_unwritten_memory_that_is_copied_to_an_argument_is_a_finding():
    def fill(x, out):
        out.copy_(wrong.leaves_padding_unwritten(x))

    assert "out after the call is only partly written" in finding(fill, randn(4, 4), randn(4, 8))


def test_windows_are_skipped_along_with_the_layouts_that_they_are_like():
    args = randn(4, 8), randn(8)
    assert check(wrong.widens_overlapping_windows, args, skip_layouts="expanded").compared


def test_a_float_that_was_computed_in_bfloat16_may_round_as_that_does():
    def deep(x, w):
        for _ in range(4):
            halves = x[:, :32] @ w[:32] + x[:, 32:] @ w[32:]
            x = (x @ w if w.is_contiguous() else halves).tanh()
        return x.float()

    assert check(deep, (randn(16, 64).bfloat16(), randn(64, 64).bfloat16() / 6)).compared


def test_an_error_that_comes_of_misreading_a_product_is_no_refusal():
    def normalise(x, weight):
        shares = (x * weight).abs()
        assert as_packed(shares / shares.sum(1, True)).sum(1).allclose(torch.ones(4))
        return shares

    assert "when x is transposed" in finding(normalise, randn(4, 8), randn(8))


def test_a_refusal_may_come_after_a_shortcut_for_zeros():
    def select(x, mask):
        if not mask.any():
            return x
        assert mask.is_contiguous()
        return x * mask

    assert check(select, (randn(8), torch.arange(8) > 2)).refused


def test_a_masked_read_past_the_end_is_found_whatever_the_length():
    def total(x):
        x = x.contiguous()
        return x.sum() + 0 * x.as_strided((), (), x.storage_offset() + len(x) * has_room(x))

    def has_room(x):
        return x.untyped_storage().nbytes() > x.nbytes

    found = (finding(total, randn(length), examples=0) for length in range(2, 10))
    assert all("nan" in text or "reads outside x" in text for text in found)


CACHES = {"keys": torch.zeros(4, 8)}


def test_a_write_that_is_not_compared_is_said_to_be():
    checked = check(lambda k: CACHES["keys"].copy_(k) * 2, (randn(4, 8),))
    assert "a tensor that it does not hold itself" in str(checked)


@pytest.mark.parametrize("op", [torch.mm, nn.functional.linear])
def test_a_wrong_op_is_not_taken_for_rounding(op):
    with Flawed(lambda x: x.stride(0) == 1, torch.ops.aten.mm.default):
        assert "own aten.mm is wrong" in finding(
            lambda x, w: op(x, w) * 2, randn(4, 8), randn(8, 8)
        )


def test_where_a_builtin_raises_does_not_move_as_python_warms_up():
    def site(first):
        try:
            return len(first) + len(None)
        except TypeError as error:
            return site_of(error)

    assert len({site(()) for _ in range(100)}) == 1
    assert site(None) != site(())
