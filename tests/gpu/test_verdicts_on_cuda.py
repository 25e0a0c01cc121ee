import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CAUSES = {
    "bad_last_stride": "wrong result, when x is transposed",
    "bad_row_stride_bf16": "wrong result, when x is transposed",
    "bad_int32_index": "wrong result, when x is spread along dimension 0, past a 32-bit index",
    "bad_alignment_hint": "a kernel faults: CUDA error: misaligned address, when x is",
    "bad_unmasked_load": "reads outside x",
    "bad_unmasked_store": "writes outside result",
    "bad_out_like": "wrong result, when x is transposed",
    "bad_fp8": "wrong result, when x is transposed",
    "bad_plan_cached_by_shape": "wrong result, when x is transposed",
    "BadWeight": "wrong result, when self.weight is transposed",
}


def test_each_planted_bug_is_found_for_its_cause_and_has_a_script(gpu):
    done = gpu.command("check", "wrong.py", "--seed", "0")
    assert {finding["op"] for finding in done.findings} == CAUSES.keys()
    for op, cause in CAUSES.items():
        assert any(cause in f["fault"] for f in done.findings if f["op"] == op), op
    assert "values of our making" not in done.said
    for script in Path("stridecheck-report/repro").glob("*.py"):
        failed = gpu.python(str(script), ours=False)
        assert failed.returncode == 1
        assert re.search("Mismatched|CUDA error|past the end", failed.stderr), failed.stderr
    mended = Path("wrong.py").read_text().replace("    out = torch.empty(x", _MEND)
    Path("wrong.py").write_text(mended)
    for script in Path("stridecheck-report/repro").glob("*.py"):
        passed = gpu.python(str(script), ours=False)
        assert passed.returncode == 0, (script, passed.stderr)


_MEND = """\
    s0 = s1 = out = None
    wide, hint, mask_load, mask_store = True, False, True, True
    out = torch.empty(x"""


def test_right_calls_pass(gpu):
    """The stand-in has no streams and no cuDNN, and a GPU's attention has bugs."""
    left_out = "sdpa_bf16,sdpa_half,sdpa_float" if gpu.real else "side_stream,LSTM"
    done = gpu.command("check", "right.py", "--skip-ops", left_out, "--seed", "0")
    assert done.status == 0, done.said


@pytest.mark.stand_in
def test_tf32_excuses_only_its_own_rounding(gpu):
    gpu.passes("""
        conv, args = torch.nn.functional.conv2d, (R(2, 16, 9, 9), R(8, 16, 3, 3))
        assert not torch.allclose(conv(*args), conv(args[0].mT.contiguous().mT, args[1]), 0, 1e-4)
        check_layouts(conv, args)
        with pytest.raises(AssertionError, match="wrong result"):
            check_layouts(lambda x, w: conv(x, w) * (1 + 1e-3 * x.is_contiguous()), args)
    """)


def test_random_state_is_that_of_the_device(gpu):
    gpu.passes("""
        x = R(16, 64).requires_grad_()
        before = torch.cuda.get_rng_state()
        assert not check_layouts(torch.nn.functional.dropout, (x, 0.5)).not_checked[1:]
        check_layouts(lambda x: x + torch.rand(x.shape, device="cuda").cpu(), (x.detach().cpu(),))
        check_layouts(torch.mul, lambda m, n: (R(m, n), R(n)))
        assert torch.equal(before, torch.cuda.get_rng_state())
    """)


@pytest.mark.stand_in
def test_all_reserved_memory_is_given_back(gpu):
    gpu.passes("""
        import gc
        x = R(4, 16)
        with pytest.raises(AssertionError, match="past a 32-bit index") as raised:
            check_layouts(lambda x: launch(x, wide=False), (x,))
        assert "lost" not in str(raised.value)
        del raised
        gc.collect()
        assert (gpu.reserved, gpu.mapped, gpu.handles) == ({}, {}, {})
    """)


def test_without_the_bindings_far_strides_are_said_to_be_left_out(gpu):
    gpu.passes("""
        import sys
        sys.modules["cuda.bindings.driver"] = None
        assert "cuda-bindings" in str(check_layouts(lambda x: launch(x, wide=False), (R(4, 16),)))
    """)


@pytest.mark.stand_in
def test_a_large_call_moves_little_between_the_host_and_the_device(gpu):
    gpu.passes("""
        x, w = R(2048, 768).requires_grad_(), R(768).requires_grad_()
        before = gpu.bytes_moved.value
        checked = check_layouts(torch.nn.functional.layer_norm, (x, (768,), w))
        assert gpu.bytes_moved.value - before < checked.compared * x.nbytes / 2
    """)


@pytest.mark.hardware
def test_a_huge_size_shows_an_overflow_on_the_contiguous_path(gpu):
    gpu.passes("""
        args = lambda m, n=16: (R(m, n, dtype=torch.bfloat16),)
        options = {"extra_layouts": ["huge"], "skip_layouts": ["far"]}
        assert "2^31" not in str(check_layouts(launch, args, **options))
        with pytest.raises(AssertionError, match="repeated to over"):
            check_layouts(lambda x: launch(x.contiguous(), wide=False), args, **options)
    """)


def test_op_samples(gpu):
    ops = "add,index_select,nn.functional.dropout,nn.functional.conv2d,sort"
    done = gpu.command("check", "torch", "--import=gpu", "--target=device:cuda", f"--ops={ops}")
    assert done.status == 0, done.said
    assert all(done.run["ops"][op]["compared"] for op in ops.split(","))


def test_generated_programs(gpu):
    ops = "transpose,view,add,sum,copy_,contiguous"
    words = "--import=gpu", "--target=device:cuda", f"--ops={ops}", "--examples=200", "--seed=0"
    done = gpu.command("run", *words)
    assert done.status == 0, done.said
    assert all(done.run["ops"][op]["compared"] for op in ops.split(","))
