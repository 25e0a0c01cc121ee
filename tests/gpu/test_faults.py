"""A fault shows late, and the device stays broken."""

import pytest

pytestmark = pytest.mark.slow

FAULT = """
        def fault():
            torch._assert_async(torch.zeros((), device="cuda"))
"""


def test_a_fault_is_laid_at_its_layout(gpu):
    gpu.passes("""
        x, kept = R(4, 1024), torch.zeros(1)

        def fn(x):
            kept.add_(1)
            return launch(x, hint=True)

        with pytest.raises(AssertionError) as raised:
            check_layouts(fn, (x,))
        said = str(raised.value)
        assert "misaligned address, when x is padded" in said and "CUDA context is lost" in said
        assert kept.item() == 0
        assert check_layouts(torch.neg, (torch.randn(3, 4),)).compared
        with pytest.raises(RuntimeError, match="CUDA error"):
            check_layouts(torch.neg, (x,))
    """)


def test_a_fault_in_the_backward_pass(gpu):
    gpu.passes("""
        class Twice(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x * 2)
            backward = staticmethod(lambda ctx, grad: launch(grad, hint=True))

        with pytest.raises(AssertionError, match="(?s)incoming_grad is padded.*context is lost"):
            check_layouts(Twice.apply, (R(4, 1024).requires_grad_(),))
    """)


def test_a_fault_while_a_finding_is_reduced_keeps_that_finding(gpu):
    gpu.passes(f"""{FAULT}
        def fn(x):
            if len(x) < 3:
                fault()
            return launch(x, s1=1)

        with pytest.raises(AssertionError, match="(?s)wrong result.*context is lost"):
            check_layouts(fn, lambda m: (R(m, 8),))
    """)


def test_a_fault_on_packed_arguments_is_the_examples(gpu):
    gpu.passes(f"""{FAULT}
        with pytest.raises(RuntimeError, match="device-side assert") as raised:
            check_layouts(lambda x: fault() or x + 1, (R(4, 8),))
        assert "fails on the arguments that it was given" in raised.value.__notes__[0]
    """)


def test_a_fault_at_sizes_that_were_drawn_is_a_finding(gpu):
    gpu.passes(f"""{FAULT}
        with pytest.raises(AssertionError, match="(?s)on packed tensors, at m=4097.*is lost"):
            check_layouts(lambda x: (len(x) > 4000 and fault()) or x + 1, lambda m: (R(m, 2),))
    """)


def test_an_earlier_fault_is_not_the_functions(gpu):
    gpu.passes(f"""{FAULT}
        x = R(4, 8)
        fault()
        assert check_layouts(torch.neg, (torch.randn(3, 4),)).compared
        with pytest.raises(RuntimeError, match="CUDA error"):
            check_layouts(torch.neg, (x,))
    """)


WHOLE = """
        def whole(x, s1=None):
            torch._assert_async((x == x.round()).all())
            return launch(x, s1=s1)
"""


def test_a_fault_on_values_of_our_making_is_no_finding(gpu):
    gpu.passes(f"""{WHOLE}
        with pytest.raises(ValueError, match="(?s)values of our making.*context is lost"):
            check_layouts(whole, (R(4, 8).mul(9).round(),))
    """)


def test_the_other_calls_go_on_after_a_fault(gpu):
    name = gpu.file(f"""{FAULT}{WHOLE}
        def always(x):
            return fault() or x + 1

        def calls():
            yield always, (R(4, 8),)
            yield whole, (R(4, 8).mul(9).round(),)
            yield launch, (R(4, 8), None, 1)
    """)
    done = gpu.command("check", name)
    assert done.status == 2
    assert "always fails on the arguments that it was given" in done.said
    assert {(f["op"], f["kind"]) for f in done.findings} == {("launch", "value")}
    assert done.run["ops"]["whole"]["compared"] > 10


def test_a_difference_that_a_fault_leaves_unjudged_is_no_pass(gpu):
    calls = """
        def calls():
            yield whole, (R(4, 8).mul(9).round(), 1)
    """
    done = gpu.command("check", gpu.file(WHOLE + calls))
    assert done.status == 2
    assert "values of our making" in done.said


@pytest.mark.parametrize("when", ["True", "not x.is_contiguous()"])
def test_running_out_of_memory_is_not_checked(gpu, when):
    text = f"""
        def greedy(x):
            if {when}:
                x.new_empty(2**40)
            return x + 1

        def calls():
            yield greedy, (R(4, 8),)
    """
    done = gpu.command("check", gpu.file(text))
    assert (done.status, done.findings) == (2, [])
    assert "the GPU ran out of memory" in done.said
    gpu.passes(f"""{text}
        with pytest.raises(ValueError, match="the GPU ran out of memory"):
            check_layouts(greedy, (R(4, 8),))
    """)


@pytest.mark.stand_in
def test_a_program_that_runs_out_of_memory_is_no_finding(gpu, folder):
    folder("small.py", "import gpu\ngpu.capacity.value = 2**11")
    words = "--import=small", "--target=device:cuda", "--ops=add,repeat,cat,clone", "--seed=0"
    done = gpu.command("run", *words, "--examples=300")
    assert not done.findings, done.said
    assert any("out of memory" in why for why in done.run["unsupported"])
