import pytest
import torch

from stridecheck import Target
from stridecheck.conformance.harness.findings import Failure
from stridecheck.conformance.harness.reduction import Goal
from stridecheck.conformance.harness.workers import jobs
from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.programs.modes.whole_program import WholeProgram
from stridecheck.conformance.programs.reduce.inputs import inputs_of, with_changed_inputs
from stridecheck.conformance.programs.reduce.structure import later_start
from stridecheck.conformance.programs.search.sources import Seeded
from stridecheck.conformance.programs.subject import TargetSubject
from stridecheck.conformance.targets import target as home
from stridecheck.conformance.targets.loading import Loaded
from stridecheck.reference_impl.program.parser import parse
from stridecheck.strategies.selection import choose_vocabulary


def driver_with(**settings):
    return TargetSubject(Loaded("planted", Target(library=torch, **settings), home, (), ()))


def reduced(driver, program):
    failure = Failure(program, jobs.diverges(driver, program))
    return driver.write_up(jobs.reduce(driver, failure, Goal()))


def contiguous_ignoring_gaps(x):
    return x if x.dim() and x.stride(-1) == 2 else x.contiguous()


def test_nothing_more_can_go():
    driver = driver_with(ops={"contiguous": contiguous_ignoring_gaps})
    program = parse("""
        import torch
        a = torch.arange(120, dtype=torch.float64).view(2, 3, 20)
        b = torch.ones(4)
        def program(a, b):
            b.add_(1)
            c = a[1:, :, 4::2].transpose(0, 1)
            d = c.contiguous()
            return d + 1
        program(a, b)
    """)
    assert reduced(driver, program).source.split("\n")[2:8] == [
        "s0 = torch.arange(1, 4)",
        "x = s0[:3:2]",
        "",
        "",
        "def program(x):",
        "    v0 = x.contiguous()",
    ]


def test_one_bug_has_one_id_whatever_program_found_it():
    driver = driver_with(
        ops={
            "contiguous": lambda x: (
                x.clone()
                if x.storage_offset() and x.numel() > 1 and x.is_contiguous()
                else x.contiguous()
            )
        }
    )
    source = Seeded(0, choose_vocabulary(["contiguous", "getitem", "transpose"]))
    failing = [
        case.program
        for case in source.cases(range(150), OpByOp())
        if (divergence := jobs.diverges(driver, case.program)) and divergence.kind == "aliasing"
    ]
    assert len(failing) > 4
    assert len({reduced(driver, program).id for program in failing}) == 1


@pytest.mark.parametrize("write", ["x.mul_(3)", "x[0] = 7", "torch.neg(w, out=x)"])
def test_any_write_becomes_the_plainest(write):
    def on_copies(program):
        return lambda *inputs: program(*(x.clone() for x in inputs))

    program = parse(f"""
        import torch
        x = torch.arange(1, 5)
        w = torch.arange(5, 9)
        def program(x, w):
            {write}
            return w + 1
        program(x, w)
    """)
    finding = reduced(driver_with(compile=on_copies), program)
    assert (finding.cause.needs, finding.steps) == (("a write",), 1)


def test_a_program_that_returns_the_result_of_a_check_is_reduced():
    def wrong_beside_a_new_tensor(program):
        def call(x):
            match result := program(x):
                case (bool(answer), other) if other is not x:
                    return not answer, other
            return result

        return call

    program = parse("""
        import torch
        x = torch.arange(4)
        def program(x):
            a = x.is_contiguous()
            b = x.neg().neg()
            return a, b
        program(x)
    """)
    finding = reduced(driver_with(compile=wrong_beside_a_new_tensor), program)
    assert (finding.cause.kind, finding.steps) == ("value", 2)


def test_a_fault_that_needs_an_unused_input_is_reduced():
    def drops_writes_to_aliased_inputs(program):
        def call(*inputs):
            aliased = len({x.untyped_storage().data_ptr() for x in inputs}) < len(inputs)
            return program(*(x.clone() if aliased else x for x in inputs))

        return call

    program = parse("""
        import torch
        a = torch.arange(1, 13)
        b = a[2:8]
        def program(a, b):
            c = a.neg()
            a.copy_(c)
        program(a, b)
    """)
    finding = reduced(driver_with(compile=drops_writes_to_aliased_inputs), program)
    assert (finding.steps, "fill_(0)" in finding.source) == (1, True)


def test_a_fault_that_only_an_unused_input_shows_is_reduced():
    def reaches_the_base(x, dim):
        if x._base is not None:
            x._base.unsqueeze_(0)
        return x.unsqueeze_(dim)

    program = parse("""
        import torch
        a = torch.arange(12)
        b = a[2:8]
        def program(a, b):
            b.zero_()
            b.unsqueeze_(0)
        program(a, b)
    """)
    assert reduced(driver_with(ops={"unsqueeze_": reaches_the_base}), program).steps == 1


def test_a_refused_write_is_not_left_for_a_compiler_to_drop():
    program = parse("""
        import torch
        x = torch.arange(2)
        def program(x):
            y = x.clone()
            y[[5]] = 0
        program(x)
    """)
    assert WholeProgram().prepare(program).program.returns == ("y",)


def test_ops_that_mislay_only_converted_operands_share_a_finding():
    def mislaying(op):
        return lambda x, y: op(x, y).contiguous() if x.dtype != y.dtype else op(x, y)

    driver = driver_with(ops={"add": mislaying(torch.add), "mul": mislaying(torch.mul)})
    source = "x = torch.arange(6).view(2, 3).t()\ny = x.to(torch.{})\nx.{}(y)"
    cases = [parse(source.format(*pair)) for pair in [("int8", "add"), ("float32", "mul")]]
    assert len({jobs.examine(driver, program)[1].id for program in cases}) == 1


def test_a_wrong_promotion_is_one_finding_for_every_pair_of_dtypes():
    driver = driver_with(ops={"add": lambda x, y: torch.add(x, y).to(x.dtype)})
    source = "x = torch.arange(2, dtype=torch.int8)\ny = x.to(torch.{})\nx.add(y)"
    cases = [parse(source.format(dtype)) for dtype in ("int32", "float32", "complex64")]
    assert len({jobs.examine(driver, program)[1].id for program in cases}) == 1


def test_an_odd_unused_stride_counts_beside_an_operand_that_is_not_contiguous():
    driver = driver_with(ops={"add": lambda x, y: torch.add(x, y).mT.contiguous().mT})
    source = """
        x = torch.arange(3).as_strided((1, 3, 1), (1, 1, 1))
        y = torch.arange(12).view(3, 4)[:, ::2].{}()
        x.add(y)
    """
    cases = [parse(source.format(last)) for last in ("contiguous", "detach")]
    plain, gapped = (jobs.examine(driver, program)[1].cause for program in cases)
    assert plain.covers(gapped)


def test_merging_equal_steps_is_one_finding_for_every_op():
    driver = driver_with(compile=lambda program: lambda x: program(x)[:1] * 2)
    source = "x = torch.arange(2)\ndef program(x):\n    return x.{0}(), x.{0}()\nprogram(x)"
    findings = [jobs.examine(driver, parse(source.format(op)))[1] for op in ("neg", "clone")]
    assert [finding.cause.needs for finding in findings] == [("the same step twice",)] * 2


def test_copying_the_views_of_a_written_input_is_one_finding():
    driver = driver_with(compile=lambda program: lambda x: program(x).clone())
    source = "x = torch.arange(2)\ndef program(x):\n    x.fill_(0)\n    return x{}\nprogram(x)"
    findings = [jobs.examine(driver, parse(source.format(view)))[1] for view in (".t()", "[:1]")]
    assert [finding.cause.needs for finding in findings] == [("a view", "a write")] * 2


def test_a_program_may_go_on_past_a_refused_step():
    """A fault that comes and goes can lead a reduction to such a program."""
    program = parse("""
        import torch
        def program(x):
            a = x.flip(0, 0)
            b = a.clone()
            c = x.t()
        program(torch.arange(4))
    """)
    vocabulary = choose_vocabulary()
    assert vocabulary.allows(program)
    assert {shorter.body[0].op for shorter in later_start(program, vocabulary)} == {"t", "clone"}


def test_the_inputs_of_a_program_with_no_steps_can_be_reduced():
    program = parse("import torch\nx = torch.arange(6)\ndef f(x):\n    pass\nf(x)")
    [same] = with_changed_inputs(program, inputs_of(program), choose_vocabulary())
    assert (same.body, same.params) == ((), ("x",))
