"""One bug is one finding, which says what was observed, and whose script travels."""

import re
import shutil
from pathlib import Path

import pytest
import torch
from torch import randn

from stridecheck import check_layouts
from tests import forked

NO_STRIDES = """
def scale(x, weight, out, factor=1.0):
    as_packed(out).copy_(as_packed(x) * as_packed(weight) * factor)

def calls():
    yield scale, (randn(4, 8), randn(8), torch.zeros(4, 8), 2.0)
"""


def as_packed(x):
    return x.as_strided(x.shape, torch.empty(x.shape).stride())


def finding(fn, *args, kwargs=None, **options):
    with pytest.raises(AssertionError) as raised:
        check_layouts(fn, args, kwargs, **options)
    return str(raised.value)


def mend(*args, **options):
    return re.search("mend: +(.*)", finding(*args, **options))[1]


def test_a_kernel_that_takes_no_strides_is_one_finding(calls_file, command):
    ran = command("check", calls_file(NO_STRIDES), "--skip-layouts", "far")
    (found,) = ran.findings
    assert {name for seen in found["sightings"] for name in seen["arguments"]} == {
        *("x", "weight", "out")
    }
    assert re.search("is transposed; also (x|out), weight", ran.out)
    assert "scale(x, weight, out, factor=2.0)" in found["source"]


@pytest.mark.parametrize("shape", [(8,), (4, 8)])
@pytest.mark.parametrize("given", [lambda out: out, lambda out: (1, out[:])])
def test_an_output_that_is_also_returned_is_part_of_that_finding(shape, given):
    def double(x, out):
        as_packed(out).copy_(as_packed(x).cumsum(-1))
        return given(out)

    text = finding(double, randn(shape), torch.zeros(shape), skip_layouts=["far"])
    assert (text.count("mend:"), bool(re.search("; also (x|out)", text))) == (1, True)


def test_check_layouts_gives_it_once_too():
    text = finding(lambda x, weight: as_packed(x) * as_packed(weight), randn(4, 8), randn(8))
    assert (text.count("mend:"), "when x is transposed; also weight" in text) == (1, True)
    assert re.search("also: +wrong result, when weight is gapped", text)


@pytest.mark.parametrize(("dtype", "said"), [(torch.int32, ", int32"), (torch.float32, "")])
def test_a_dtype_is_shown_unless_it_is_the_default(dtype, said):
    text = finding(lambda x: as_packed(x) * 2, torch.arange(8, dtype=dtype))
    assert f"# shape (8,), strides (2,){said}\n" in text


def test_two_causes_stay_two_findings_and_the_likelier_comes_first():
    def two_bugs(z, y):
        return z.conj() if z.is_conj() else z.clone(), as_packed(y) * 2

    text = finding(two_bugs, randn(3, dtype=torch.complex64), randn(4, 8))
    titles = re.findall("^value on .*when (.*) \\[", text, re.MULTILINE)
    assert titles == ["y is transposed", "z is lazily conjugated"]


def test_shards_of_one_function_merge_into_one_finding(calls_file, command):
    name = calls_file("""
        def add(x, y): return as_packed(x) + as_packed(y)
        def calls():
            yield add, (randn(4, 8), randn(4, 8)), {}, {"skip_args": ["y"]}
            yield add, (randn(3, 8), randn(3, 8)), {}, {"skip_args": ["x"]}
    """)
    for shard in (1, 2):
        command("check", name, "--shard", f"{shard}/2", "--seed", 1, "--out", shard)
    (found,) = command("report", 1, 2).findings
    assert [seen["arguments"] for seen in found["sightings"]] == [["x"], ["y"]]


def into_empty_like(x):
    as_packed(out := torch.empty_like(x)).copy_(as_packed(x).cumsum(1))
    return out


@pytest.mark.parametrize(
    ("fn", "said"),
    [
        (lambda x: as_packed(x) * 2, "It ignores the strides of x"),
        (into_empty_like, "It ignores the strides of x"),
        (lambda x: x.as_strided(x.shape, (x.stride(0), 1)) * 2, "the last stride of x"),
        (lambda x: x * (2 if x.stride(1) == 1 else 3), "No run showed why"),
        (lambda x: x.as_strided(x.shape, x.stride(), 0) * 2, "when x starts its storage"),
    ],
)
def test_a_mend_says_what_was_observed(fn, said):
    assert said in mend(fn, randn(4, 8))


def test_a_write_that_a_lazy_bit_loses_is_not_put_down_to_strides():
    def accumulate(total):
        total.resolve_neg().add_(1)

    said = mend(accumulate, randn(8), extra_layouts=["negative"])
    assert ("negative bit" in said, "ignores" in said) == (True, False)


def test_a_copy_is_offered_last():
    said = mend(lambda x: as_packed(x) * 2, randn(4, 8))
    assert said.index("Pass the strides") < said.index("assert") < said.index(".contiguous()")


def test_an_ignored_stride_is_no_overflow_though_only_far_strides_show_it():
    near = ["permuted", "gapped", "padded", "expanded", "overlapping"]
    said = mend(lambda x: as_packed(x) * 2, randn(4, 8), skip_layouts=near)
    assert ("ignores the strides" in said, "overflow" in said) == (True, False)


def test_a_missing_mask_is_not_put_down_to_strides():
    def reads_whole_blocks(x):
        return x.as_strided((x.shape[0], 8), x.stride()).sum(1) if x.stride(1) == 1 else x.sum(1)

    def safely(x):
        has_room = x.untyped_storage().nbytes() > 4 * (x.storage_offset() + 4 * x.stride(0) + 8)
        return reads_whole_blocks(x) if has_room else x.sum(1)

    text = finding(safely, randn(4, 6), bounds=False, skip_layouts=["far"])
    assert not re.search("mend:.*(ignores|overflow)", text)


class Doubles(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, flip):
        return as_packed(x) * 2


def keyed(x, same, *, bias, mode):
    return as_packed(x) + bias


@pytest.mark.parametrize(
    ("fn", "more", "kwargs", "call"),
    [
        (Doubles.apply, [True], {}, "Doubles.apply(x, flip=True)"),
        (
            keyed,
            [None],
            {"bias": randn(8), "mode": "a"},
            "keyed(x, same=None, bias=bias, mode='a')",
        ),
        (lambda x, *rest: as_packed(x) * 2, [3, randn(2)], {}, "<lambda>(x, 3, rest[1])"),
    ],
)
def test_the_call_that_is_shown_is_the_one_that_was_made(fn, more, kwargs, call):
    assert f"result = {call}\n" in finding(fn, randn(4, 8), *more, kwargs=kwargs)


def test_what_was_not_checked_has_a_line_for_each_reason(calls_file, command):
    name = calls_file("""
        def total(x, *empty): return x * 2
        def calls(): yield total, (randn(4, 8), *(randn(0) for _ in range(30)))
    """)
    ran = command("check", name)
    assert re.findall("not checked: .*", ran.out) == [
        "not checked: total: empty[0] is empty, and was not varied (30 like this)"
    ]
    assert len(ran.report["targets"][0]["notes"]) == 30
    checked = check_layouts(lambda x, *empty: x * 2, (randn(4, 8), randn(0), randn(0)))
    assert (len(str(checked).splitlines()), len(checked.not_checked)) == (2, 2)


BUG = "def double(x): return x.as_strided((4, 8), (8, 1)) * 2"
WAYS_IN = {
    "file": ("stridecheck", "check", "tests/calls.py"),
    "module": ("stridecheck", "check", "tests.calls"),
    "tests": ("pytest", "tests", "--check-layouts", "pkg"),
    "target": (
        "stridecheck",
        "run",
        "--target",
        "tests/backend.py",
        "--ops",
        "clone",
        "--seed",
        "1",
    ),
}
BACKEND = """
import torch, pkg
from stridecheck import Target
target = Target(library=torch, ops={"clone": lambda x, **how: pkg.clone(x, **how)})
"""
CLONE = "\ndef clone(x, **how): return x.clone(**how){}\n"


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_script_works_in_a_moved_checkout(way, folder, tmp_path, monkeypatch):
    folder("first/pkg.py", BUG + CLONE.format(".zero_()"))
    folder("first/pyproject.toml", "")
    folder(
        "first/tests/calls.py",
        "import torch, pkg\ndef calls(): yield pkg.double, (torch.randn(4, 8),)",
    )
    folder(
        "first/tests/test_it.py", "import torch, pkg\ndef test_it(): pkg.double(torch.randn(4, 8))"
    )
    folder("first/tests/backend.py", BACKEND)
    monkeypatch.chdir("first")
    few = ("--examples", "3") * (way == "target")
    assert forked.python("-m", *WAYS_IN[way], *few).returncode == 1
    script = min(Path("stridecheck-report/repro").glob("*value*"))
    assert str(tmp_path) not in script.read_text()

    def status(where, path=script):
        monkeypatch.chdir(tmp_path / where)
        return forked.script(str(path)).returncode

    shutil.copytree(tmp_path / "first", tmp_path / "moved")
    assert (status("moved"), status(".", "moved" / script)) == (1, 1)
    folder("moved/pkg.py", "def double(x): return x * 2" + CLONE.format(""))
    theirs = tmp_path / "first" / script
    assert (status("moved"), status("moved/tests", theirs), status("first")) == (0, 0, 1)
    shutil.copy(theirs, tmp_path / "alone.py")
    assert status(".", "alone.py") == 2
    folder("moved/pkg.py", "import a_package_that_is_missing")
    assert status("moved") == 2


def test_a_script_does_not_take_a_refusal_for_its_bug(calls_file, command, run_script):
    (found,) = command("check", name := calls_file(NO_STRIDES), "--skip-layouts", "far").findings
    refusing = "factor=1.0):\n    assert x.is_contiguous() and out.is_contiguous()"
    Path(name).write_text(Path(name).read_text().replace("factor=1.0):", refusing))
    assert run_script(found).returncode == 2
