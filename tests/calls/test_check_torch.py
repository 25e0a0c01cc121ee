import re
import shlex
import subprocess
import sys

import pytest
import torch

from stridecheck.conformance.calls.samples import catalog
from stridecheck.conformance.calls.samples.picking import best_first
from stridecheck.conformance.calls.samples.script import written_out
from stridecheck.conformance.calls.samples.spelling import spell
from stridecheck.conformance.tensors import same
from stridecheck.conformance.torch_internals import opinfo
from stridecheck.conformance.torch_internals.opinfo import Sample
from stridecheck.reference_impl.errors import BadInput

on_2_13 = pytest.mark.skipif(not torch.__version__.startswith("2.13.0"), reason="2.13.0's bugs")
slow = pytest.mark.slow

BACKEND = """
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode
    from stridecheck import Target

    aten = torch.ops.aten

    class Backend(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            args, kwargs = list(args), dict(kwargs or {})
            if op is aten.cos.default or op is aten.max_pool2d_with_indices_backward.default:
                x = args[-1]
                args[-1] = x.as_strided(x.shape, torch.empty(x.shape).stride())
            if op is aten.abs_.default:
                return op(args[0].contiguous())
            if op is aten.topk.values:
                kwargs["indices"] = kwargs["indices"].contiguous()
            return op(*args, **kwargs)

    target = Target(library=torch, context=Backend)
"""


def expressions(op, dtypes=None, samples=3):
    keys = catalog.keys_of(op, dtypes, samples)
    return {catalog.spelled_for(key)[0].expression for key in keys}


@pytest.mark.parametrize(
    ("op", "pattern"),
    [
        ("sin", r"torch\.sin\(input\)"),
        ("sin", r"input\.sin_\(\)"),
        ("sin", r"torch\.sin\(input, out=out\)"),
        ("topk", r"torch\.topk\(input, .*out=\(out0, out1,\)\)"),
        ("where", r"torch\.where\(input, self, other\)"),
        ("T", r"input\.T"),
        ("nn.functional.dropout", r"torch\.nn\.functional\.dropout\(input, .*inplace=True\)"),
        ("nn.functional.avg_pool3d", r".*avg_pool3d\(input, .*out=out\)"),
        ("div.floor_rounding", r"torch\.div\(input, other, rounding_mode='floor'\)"),
    ],
)
def test_a_sample_is_one_line_of_plain_torch(op, pattern):
    assert any(re.fullmatch(pattern, line) for line in expressions(op))


def test_a_sample_has_the_same_values_whatever_came_before():
    [key, *_] = catalog.keys_of("sin", ["float32"], 1)

    def values():
        catalog._samples.cache_clear()
        return catalog.spelled_for(key)[0].tensors["input"].tolist()

    opinfo.entries.cache_clear()
    assert values() == values()


def test_more_samples_extend_fewer():
    few, more = (catalog.keys_of("cat", None, n) for n in (2, 5))
    assert set(few) < set(more)


def test_samples_that_can_show_a_layout_come_first_and_differ():
    r = torch.randn
    samples = [(r(()),), (r(0, 3),), (r(5),), (r(3, 4),), (r(3, 4),), (r(3, 4), r(4))]
    assert list(best_first([Sample(args, {}) for args in samples]))[:2] == [5, 2]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.cfloat, torch.bfloat16])
def test_a_script_has_the_very_values(dtype):
    x = torch.randn(50, 4, dtype=dtype) * 10.0 ** torch.arange(-25, 25)[:, None].to(dtype).real
    x[0, :3] = torch.tensor([torch.inf, -torch.inf, torch.nan])
    x[1, 0] = complex(1, torch.inf) if x.is_complex() else -0.0
    assert same(eval(written_out(x)), x)


def test_a_wrapper_is_seen_through():
    x = torch.randn(3)
    assert spell(lambda a, n: torch.polygamma(n, a + 1), Sample((x, 2), {})).tensors.keys() == {
        "self"
    }


def test_a_changed_database_is_one_message(monkeypatch):
    monkeypatch.setattr(opinfo, "_DATABASE", [object()])
    with pytest.raises(BadInput, match=r"cannot read the op samples .* other commands"):
        opinfo.entries.__wrapped__()


@pytest.mark.slow
def test_no_other_module_needs_the_database():
    code = "import sys, stridecheck.cli.check, stridecheck.conformance.calls.files.subject"
    code += "; print(*sys.modules)"
    assert "common_methods_invocations" not in subprocess.getoutput(f"{sys.executable} -c '{code}'")


@slow
@on_2_13
def test_eagers_bugs_are_found_and_shown_by_plain_scripts(command, assert_shown):
    ops = "nn.functional.avg_pool3d,stack,kron,sum,sin"
    ran = command("check", "torch", "--ops", ops)
    assert {(f["op"], f["kind"]) for f in ran.findings} == {
        *(("nn.functional.avg_pool3d", "value"), ("stack", "value")),
        *(("kron", "raises"), ("sum", "value")),
    }
    for finding in ran.findings:
        assert_shown(finding)
        assert "_internal" not in finding["script"]
    assert command(*shlex.split(ran.findings[0]["replay"])[1:]).status == 1
    assert command("check", "torch", "--ops", ops, "--baseline", "builtin").status == 0


@slow
@on_2_13
def test_a_back_ends_bugs_are_told_from_eagers(folder, command, assert_shown):
    ops = "cos,abs,topk,nn.functional.max_pool2d,kron,exp"
    words = ("check", "torch", "--target", folder("backend.py", BACKEND), "--ops", ops)
    words += ("--dtypes", "float32", "--samples", "1")
    ran = command(*words)
    blamed = {
        (f["op"], *seen["arguments"], f["status"]) for f in ran.findings for seen in f["sightings"]
    }
    assert blamed == {
        *(("cos", "input", "new"), ("abs", "input", "new"), ("topk", "out1", "new")),
        ("nn.functional.max_pool2d", "saved[1]", "new"),
        ("nn.functional.max_pool2d", "input", "new"),  # whose order the indices take
        *(("kron", "input", "eager too"), ("kron", "other", "eager too")),
    }
    for finding in ran.findings:
        assert_shown(finding)
    assert command(*shlex.split(ran.findings[0]["replay"])[1:]).status == 1
    assert command(*words, "--baseline", "known.json", "--update-baseline").status == 0
    assert command(*words, "--baseline", "known.json").status == 0


@slow
def test_a_compiler_runs_the_same_samples(folder, command, run_script):
    text = """
        import torch
        from stridecheck import backend_target

        def backend(graph, _):
            if "cos" not in graph.code:
                return graph
            return lambda x: graph(x.as_strided(x.shape, torch.empty(x.shape).stride()))

        target = backend_target(backend)
    """
    name = folder("compiler.py", text)
    ran = command("check", "torch", "--target", name, "--ops", "acos,T", "--samples", "1")
    assert {finding["op"] for finding in ran.findings} == {"acos"}
    script = run_script(ran.findings[0])
    assert (script.returncode, "actual" in script.stdout) == (1, True), script.stderr


@slow
@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (
            "--ops sin --target device:cpu --dtypes int64,float64",
            0,
            "torch on device:cpu: conforms",
        ),
        ("--ops sine", 2, "did you mean"),
        ("--ops as_strided", 2, "defined by its operand's storage"),
        ("--ops bitwise_and --dtypes float32", 2, "none of these dtypes"),
        ("--ops sin --target meta", 2, "needs eager PyTorch, a device or a compiler"),
    ],
)
def test_what_cannot_be_checked_is_said(command, words, status, said):
    ran = command("check", "torch", *words.split())
    assert (ran.status, said in ran.out + ran.err) == (status, True)


@slow
def test_a_sample_that_cannot_be_checked_is_listed_and_bars_no_pass(command):
    others = ",".join(opinfo.entries().keys() - {"empty_like", "sin"})
    ran = command("check", "torch", "--skip-ops", others, "--samples", "1")
    [target] = ran.report["targets"]
    assert any(note.startswith("empty_like: a sample, as") for note in target["notes"])
    assert target["unchecked"] == []
