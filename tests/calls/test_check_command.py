import json
import re
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
import torch

from stridecheck.conformance.calls.files.spec import FileSpec
from stridecheck.conformance.harness.triage.baseline import load_baseline
from stridecheck.reports import stored
from stridecheck.strategies.calls.stored import CallCase

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUICK = ("--examples", "1", "--jobs", "1")
KERNELS = """
    def scale(x, weight):
        return x * as_packed(weight.resolve_neg())

    def picky(x):
        assert x.is_contiguous()
        return x + 1

    def calls():
        yield scale, (randn(4, 8), randn(8))
        yield picky, (randn(4, 8),)
        yield torch.softmax, [randn(3, 4)], {"dim": 1}, {"skip_layouts": ["far"]}
"""
MENDED = KERNELS.replace("as_packed(weight.resolve_neg())", "weight")


def test_a_finding_is_reported_and_its_script_and_replay_follow_the_mend(
    calls_file, command, run_script
):
    ran = command("check", calls_file(KERNELS), *QUICK)
    [finding] = ran.findings
    assert (ran.status, ran.report["format"], ran.report["targets"][0]["calls"]) == (1, 2, 3)
    assert (finding["op"], finding["oracle"]) == ("scale", "twin")
    assert finding["subject"] == "result, when weight is gapped"
    assert finding["replay"] in ran.out
    assert re.search(r"refused, \d+ times: picky: AssertionError", ran.out)
    assert "softmax: far layouts were not tried" in ran.out
    page = Path("stridecheck-report/report.html").read_text()
    assert "weight: shape (8,)  strides (2,)" in page
    assert "as_strided_scatter" not in page

    case = f"stridecheck-report/{finding['case']}"
    refused = command("replay", case)
    assert (refused.status, f"check kernels.py --only {case}" in refused.err) == (2, True)
    for text, status in ((KERNELS, 1), (MENDED, 0)):
        calls_file(text)
        script = run_script(finding)
        assert (script.returncode, "expected" in script.stdout) == (status, True)
        assert command(*shlex.split(finding["replay"])[1:]).status == status
        assert command("check", "kernels.py", "--only", case).status == status


def test_ids_survive_a_new_seed_a_new_order_and_a_new_name(calls_file, command):
    lines = [
        "    yield (lambda x: as_packed(x) + 1), (randn(4, 8),)",
        "    yield (lambda x: as_packed(x) * 2), (randn(4, 8),)",
        "    yield (lambda x: x * 2), (randn(4, 8),)",
    ]
    ids = []
    for seed, order in enumerate((lines, lines[::-1])):
        name = calls_file("\n".join(["def calls():", *order]), f"kernels{seed}.py")
        ran = command("check", name, "--seed", seed, *QUICK)
        ids.append({f["id"] for f in ran.findings})
    assert (ids[0] == ids[1], len(ids[0])) == (True, 2)


def test_a_baseline_excuses_only_what_it_holds(calls_file, command):
    options = ("--baseline", "known.json", "--ops", "scale")
    assert command("check", calls_file(KERNELS), *options, "--update-baseline").status == 0
    assert json.loads(Path("known.json").read_text())["format"] == 2
    ran = command("check", "./kernels.py", *options)
    assert (ran.status, {f["status"] for f in ran.findings}) == (0, {"known"})
    calls_file(KERNELS.replace("x * as", "as_packed(x) * as"))
    ran = command("check", "kernels.py", *options)
    assert (ran.status, ran.findings[0]["subject"]) == (1, "result, when x is transposed")
    calls_file(KERNELS.replace("return x * as", "assert weight.is_contiguous(); return x * as"))
    ran = command("check", "kernels.py", *options)
    assert {entry["state"] for entry in ran.report["targets"][0]["baseline"]} == {"fixed"}


def test_shards_add_up(calls_file, command):
    name, options = calls_file(KERNELS), ("--seed", "3", *QUICK)
    whole = command("check", name, *options).report["targets"][0]
    statuses = [
        command("check", name, *options, "--shard", f"{i}/4", "--out", f"s{i}").status
        for i in (1, 2, 3, 4)
    ]
    merged = command("report", "s1", "s2", "s3", "s4").report["targets"][0]
    assert sorted(statuses) == [0, 0, 0, 1]
    for key in ("calls", "steps", "ops", "notes", "findings"):
        assert merged[key] == whole[key]


def test_a_call_that_fails_as_given_is_bad_input_and_the_others_go_on(calls_file, command):
    broken = KERNELS.replace(
        "yield picky", "yield torch.mm, (randn(2, 3),) * 2\n        yield picky"
    )
    ran = command("check", calls_file(broken), *QUICK)
    assert (ran.status, len(ran.findings), ran.report["partial"]) == (2, 1, False)
    assert "mm fails on the arguments that it was given" in ran.err
    assert "cannot be multiplied" in ran.err
    assert "conformance" not in ran.err


def test_far_strides_never_fill_the_machine(calls_file, command):
    text = """
        import copy

        def calls():
            yield copy.deepcopy, (randn(3, 8),)
            yield (lambda x: x.new_empty_strided(x.shape, x.stride()).zero_() + x), (randn(3, 8),)
    """
    ran = command("check", calls_file(text), *QUICK)
    assert (ran.status, "between them (2 like this)" in ran.out) == (0, True)


def test_a_call_with_nothing_to_compare_is_no_pass(calls_file, command):
    text = "def calls():\n  yield torch.sin, (randn(3),)\n  yield torch.empty_like, (randn(3),)"
    ran = command("check", calls_file(text).removesuffix(".py"), *QUICK)
    assert (ran.status, ran.report["verdict"]) == (2, "inconclusive")
    assert "differs between two runs" in ran.out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no function `calls`"),
        ("def calls():\n  return\n  yield", "yields nothing"),
        ("def calls(): pass", "returns None"),
        ("def calls(): yield torch.sin", "call 1: it must be (fn, args)"),
        ("def calls(): yield torch.sin, randn(3)", "args must be a tuple"),
        ("def calls(): yield max, (1, 2)", "no tensor among the arguments of max"),
        ("def calls(): yield torch.sin, (randn(3),), {}, {'tol': 1}", "unknown option 'tol'"),
        ("def calls(): yield 1 / 0", "ZeroDivisionError"),
        ("import no_such_module", "No module named 'no_such_module'"),
        ("def calls(:", "SyntaxError"),
        ("os.abort()", "was killed by SIGABRT while it was loading"),
    ],
)
def test_bad_input_gets_one_message(calls_file, command, text, message):
    ran = command("check", calls_file(text))
    assert (ran.status, ran.report, ran.err.count("stridecheck:")) == (2, None, 1)
    assert message in ran.err
    assert "conformance" not in ran.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.py"], "no such file"),
        (["missing"], "unknown module"),
        (["kernels.py", "--ops", "scael"], "did you mean 'scale'"),
        (["kernels.py", "--only", "call f@00-00"], "no longer such a call"),
        (["kernels.py", "--target", "inductor"], "are for `stridecheck check torch`"),
        (["kernels.py", "--only", FIXTURES / "case-format-1.json"], "this case is a program"),
    ],
)
def test_a_wrong_name_is_refused(calls_file, command, words, message):
    calls_file(KERNELS)
    ran = command("check", *words)
    assert (ran.status, message in ran.err + ran.out) == (2, True)


def test_format_2_opens(folder, command):
    report = stored.load(FIXTURES / "report-format-2.json")
    [finding] = report.targets[0].findings
    [entry, *_] = load_baseline(str(FIXTURES / "baseline-format-2.json")).targets["kernels.py"]
    case = CallCase.read("kernels.py", str(FIXTURES / "case-format-2.json"))
    assert (report.targets[0].calls, finding.program) == (3, case.to_json())
    assert entry.example(FileSpec("kernels.py")) == case.trial
    assert command("report", FIXTURES / "report-format-2.json").status == 1


def test_a_stored_call_is_still_known_by_its_key(calls_file, command):
    case = FIXTURES / "case-format-2.json"
    assert command("check", calls_file(KERNELS), "--only", case).status == 1


def test_a_users_text_stays_text(calls_file, command, run_script):
    text = """
        KEY = "<b>\\"'\\n\\x1b[31m; ]]> {x}"

        def fn(held):
            return {KEY: as_packed(held[KEY]) + 1}

        fn.__name__ = "<script>\\n'"

        def calls():
            yield fn, ({KEY: randn(4, 8)},)
    """
    ran = command("check", calls_file(text, "my kernels.py"), *QUICK)
    [finding] = ran.findings
    assert "\x1b" not in ran.out
    assert "<script>\n'" not in Path("stridecheck-report/report.html").read_text()
    script = run_script(finding)
    assert (script.returncode, "actual" in script.stdout) == (1, True)
    assert command(*shlex.split(finding["replay"])[1:]).status == 1


@pytest.mark.slow
def test_a_crash_and_a_hang_are_findings_and_the_others_go_on(calls_file, command, run_script):
    text = """
        def crashes(x):
            return x.sin() if x.stride(0) else os.abort()

        def hangs(x):
            time.sleep(1000 * (x.stride(1) > 1))
            return x + 1

        def calls():
            yield crashes, (randn(4, 8, requires_grad=True),)
            yield hangs, (randn(4, 8),)
            yield (lambda x: os.abort()), (randn(2),)
            yield torch.sin, (randn(4, 8),)
    """
    ran = command("check", calls_file(text), "--timeout", "2", "--examples", "0")
    assert {(f["kind"], f["status"], f["subject"]) for f in ran.findings} == {
        ("crash", "new", "outcome, when x is expanded along dimension 0"),
        ("crash", "new", "outcome, on packed tensors"),
        ("hang", "new", "outcome, when x is transposed"),
    }
    assert ran.report["targets"][0]["ops"]["sin"]["compared"] > 5
    for script in map(run_script, ran.findings):
        assert (script.returncode != 0, "in call" in script.stderr) == (True, True), script.stderr


@pytest.mark.slow
def test_a_bug_that_needs_an_earlier_layout_is_shown_with_it(calls_file, command, run_script):
    text = """
        PLANS = {}

        def cached(x):
            x = x.resolve_neg()
            return x.as_strided(x.shape, PLANS.setdefault(x.is_contiguous(), x.stride())) + 1

        def calls():
            yield cached, (randn(4, 8),), {}, {"skip_layouts": ["far"]}
    """
    ran = command("check", calls_file(text), *QUICK)
    [finding] = ran.findings
    assert (finding["status"], finding["repeats_after"]) == ("not repeated", 1)
    assert run_script(finding).returncode == 1
    assert command(*shlex.split(finding["replay"])[1:]).status == 1


@pytest.mark.slow
def test_time_goes_to_drawn_layouts_and_a_call_not_reached_is_no_pass(calls_file, command):
    ran = command("check", calls_file(MENDED), "--time", "3")
    assert (ran.status, ran.report["targets"][0]["steps"] > 200) == (0, True)
    slow = "def calls(): yield (lambda x: time.sleep(0.5) or x + 1), (randn(4, 8),)"
    ran = command("check", calls_file(slow), "--time", "2")
    assert (ran.status, "the run ended first" in ran.out) == (2, True)


@pytest.fixture
def confirm_each(run_script, assert_shown):
    def confirm(findings):
        for finding in findings:
            assert_shown(finding)
            control = run_script(
                finding, lambda s: s.replace("(laid_out=True)", "(laid_out=False)")
            )
            assert control.returncode == 0, (finding["id"], control.stdout, control.stderr)

    return confirm


@pytest.mark.slow
def test_each_sort_of_finding_has_a_script_that_shows_it(calls_file, command, confirm_each):
    text = f"""
        import sys
        sys.path.append({str(FIXTURES.parents[1])!r})
        from benchmarks.functions import right, wrong

        class Moving(right.Averages):
            def forward(self, x):
                return super().forward(as_packed(x))

        def calls():
            for name in (
                "is_tested_on_ones", "misses_a_nested_tensor", "drops_out_of_raw_memory",
                "returns_a_wrong_number", "loses_a_write", "zeroes_the_gaps_too",
                "flattens_with_view", "ForgetsTheSecondGradient", "fakes_empty_like",
                "indexes_in_32_bits", "ignores_the_conjugate_bit", "widens_overlapping_windows",
                "averages_its_error_out_in_bfloat16", "takes_one_storage_for_one_tensor",
                "serialises_raw_memory", "Sequential", "misreads_a_field",
                "appends_a_wrong_key", "misreads_dot_grad", "AccumulatesAWrongMainGrad",
                "HasAWrongSecondOrder", "leaves_padding_unwritten", "LeavesARowOfItsGradient",
            ):
                fn, make, _ = wrong.EXAMPLES[name]
                yield fn, make()
            yield wrong.Tracks(), (randn(4, 8),)
            yield Moving(), (randn(4, 8, requires_grad=True) * 2,)
            yield (lambda x: x[: 1 + x.is_contiguous()]), (randn(4, 8),)
    """
    ran = command("check", calls_file(text), "--examples", "0")
    assert len({finding["op"] for finding in ran.findings}) == 26
    confirm_each(ran.findings)


@pytest.mark.sampled(1)
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "blamed"),
    [
        ("bitsandbytes_dequantize_blockwise", {"A", "absmax", "code"}),
        ("liger_cross_entropy", {"input"}),
    ],
)
def test_bugs_in_real_packages(command, confirm_each, name, blamed):
    ran = command("check", shutil.copy(FIXTURES / "functions" / f"{name}.py", "."), *QUICK)
    assert ran.status == 1
    assert {x for f in ran.findings for seen in f["sightings"] for x in seen["arguments"]} == blamed
    confirm_each([f for f in ran.findings if f["program"]["trial"][1:]][:1])


@pytest.mark.slow
def test_an_extension_in_cpp(calls_file, command):
    home = Path(torch.__file__).parent
    flags = [f"-I{home}/include", f"-L{home}/lib", "-ltorch_cpu", "-lc10", "-o", "ops.so"]
    source = FIXTURES / "functions" / "ops.cpp"
    subprocess.run(["g++", "-std=c++20", "-shared", "-fPIC", source, *flags], check=True)
    text = """
        torch.ops.load_library("ops.so")

        def calls():
            for name in ("raw", "checked", "careful", "viewing"):
                yield getattr(torch.ops.native, name), (randn(4, 8),)
    """
    ran = command("check", calls_file(text), *QUICK)
    assert {(f["op"], f["kind"]) for f in ran.findings} == {("raw", "value"), ("viewing", "raises")}
    assert re.search(r"refused, \d+ times: checked", ran.out)


@pytest.mark.slow
def test_triton_by_the_variable_and_a_shim_of_ones_own(folder, command):
    for name in ("triton_by_variable.py", "triton_on_cpu.py"):
        folder(name, (FIXTURES / "functions" / name).read_text())
    ran = command("check", "triton_by_variable.py", *QUICK)
    assert {finding["subject"] for finding in ran.findings} == {
        "result, when x is transposed",
        "result, when x is spread along dimension 0, past a 32-bit index",
    }


def test_keywords_have_flags(calls_file, command):
    text = """
        def raw(x):
            return x * (1 - 2 * x.is_neg())

        def padded(x):
            return torch.cat([x, torch.empty(x.shape)])

        def calls():
            yield raw, (randn(4, 8),)
            yield padded, (randn(4, 8),)
            yield (lambda x, weight: x * as_packed(weight)), (randn(4, 8), randn(8))
    """

    def failing(*flags):
        return {f["op"] for f in command("check", name, *flags, *QUICK).findings}

    name = calls_file(text)
    assert failing() == {"padded", "<lambda>"}
    asked = "--extra-layouts", "negative", "--scratch", "result", "--skip-args", "weight"
    assert failing(*asked) == {"raw"}
    assert failing("--skip-layouts", "gapped, expanded") == {"padded"}
    ran = command("check", name, "--skip-layouts", "gaped")
    assert (ran.status, "did you mean 'gapped'" in ran.err) == (2, True)


def test_a_call_that_noise_drowns_is_inconclusive(calls_file, command):
    text = """
        def tied(x):
            return x.argmax(1) if x.is_contiguous() else 7 - x.flip(1).argmax(1)

        def calls(): yield tied, (randn(6, 8).index_fill(1, torch.tensor([1, 2]), 9),)
    """
    ran = command("check", calls_file(text), *QUICK)
    assert (ran.status, ran.report["verdict"]) == (2, "inconclusive")
    assert "6 of the 6 elements of result" in ran.out


@pytest.mark.slow
def test_an_overwritten_input_has_a_script_that_follows_the_mend(calls_file, command, run_script):
    text = """
        def loss(x):
            total = (x * 2).sum()
            x.data.zero_() if x.is_contiguous() else None
            return total

        def calls(): yield loss, (randn(4, 8, requires_grad=True),)
    """
    [finding] = command("check", calls_file(text), *QUICK).findings
    assert (finding["fault"][:12], run_script(finding).returncode) == ("overwrites x", 1)
    calls_file(text.replace("x.data.zero_()", "x.detach().zero_()"))
    assert run_script(finding).returncode == 0


@pytest.mark.slow
def test_tritons_static_assert_is_a_refusal(calls_file, command):
    text = """
        os.environ["TRITON_INTERPRET"] = "1"
        import triton, triton.language as tl

        @triton.jit
        def kernel(x, out, row, STEP: tl.constexpr):
            tl.static_assert(STEP == 1)
            at = tl.program_id(0).to(tl.int64)
            tl.store(out + at * 8 + tl.arange(0, 8), tl.load(x + at * row + tl.arange(0, 8)))

        def copy(x):
            kernel[(len(x),)](x, out := x.new_empty(x.shape), *x.stride())
            return out

        def calls(): yield copy, (randn(4, 8),)
    """
    ran = command("check", calls_file(text), *QUICK)
    assert (ran.status, "x must have a last stride of 1" in ran.out) == (0, True)


EXTENSION = """
#include <Python.h>
static PyObject *need(PyObject *self, PyObject *x) {
  if (PyObject_CallMethod(x, "is_contiguous", NULL) == Py_True) Py_RETURN_NONE;
  return PyErr_Format(PyExc_RuntimeError, "bad input");
}
static PyMethodDef methods[] = {{"need", need, METH_O}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", NULL, -1, methods};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""


@pytest.mark.slow
def test_an_extensions_own_error_is_a_refusal_whatever_it_says(calls_file, command):
    flags = [f"-I{sysconfig.get_path('include')}", "-shared", "-fPIC", "-o", "native.so"]
    subprocess.run(["gcc", "-xc", "-", *flags], input=EXTENSION, text=True, check=True)
    text = """
        import native
        def calls(): yield (lambda x: native.need(x) or x * 2), (randn(4, 8),)
    """
    ran = command("check", calls_file(text), *QUICK)
    assert (ran.status, "x must be contiguous" in ran.out) == (0, True)
