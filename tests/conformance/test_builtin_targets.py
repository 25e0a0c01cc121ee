"""That PyTorch's own targets run what they claim to."""

import pytest
import torch

from stridecheck import assert_conforms
from stridecheck.conformance.targets.loading import load
from stridecheck.conformance.targets.tracing import copies_of
from stridecheck.reference_impl.program.parser import parse

pytestmark = pytest.mark.filterwarnings("ignore")


def test_copies_for_tracing_keep_the_bits_the_layouts_and_the_sharing():
    z = torch.arange(8.0).view(torch.complex64)[1:].conj()
    inputs = (z, z.imag, z)
    copies = copies_of(inputs)
    for x, y in zip(inputs, copies):
        assert (x.is_conj(), x.is_neg(), x.stride(), x.storage_offset(), x.tolist()) == (
            y.is_conj(),
            y.is_neg(),
            y.stride(),
            y.storage_offset(),
            y.tolist(),
        )
    assert copies[0] is copies[2]
    assert copies[0].untyped_storage() is copies[1].untyped_storage() is not z.untyped_storage()


@pytest.mark.parametrize("name", ["jit_trace", pytest.param("export", marks=pytest.mark.slow)])
def test_a_program_is_traced_with_the_bits_that_it_is_called_with(name):
    seen = []

    def program(z):
        seen.append(z.is_conj())
        return z.clone()

    load(name).target.compile(program)(torch.ones(2, dtype=torch.complex64).conj())
    assert seen == [True]


def test_the_jits_optimised_graph_is_checked_too():
    program = parse("x = torch.arange(2)\ndef f(x):\n    return x.t().t().clone()\nf(x)")
    assert_conforms(program, "jit_trace")
    assert "prim::profile" not in str(torch.jit.last_executed_optimized_graph())


@pytest.mark.slow
@pytest.mark.skipif(not torch.__version__.startswith("2.13.0"), reason="these are 2.13.0's bugs")
def test_inductor_is_held_to_as_strided_of_an_intermediate(command, folder):
    body = "x.repeat(3, 2)[:, ::2].as_strided((3, 2), (2, 1))"
    case = folder("case.py", f"x = torch.full((1, 1), 7.0)\ndef f(x):\n    return {body}\nf(x)")
    assert command("replay", case, "--target", "inductor").status == 1


@pytest.mark.slow
@pytest.mark.skipif(not torch.__version__.startswith("2.13.0"), reason="these are 2.13.0's bugs")
def test_a_report_with_random_inputs_shows_its_bug(command, folder):
    source = "def f(x):\n    return (x.t() + 2).argmax()\ntorch.compile(f)(torch.randn(6, 9))"
    assert command("replay", folder("case.py", source), "--target", "inductor").status == 1
