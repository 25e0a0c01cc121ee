"""Targets that are wrong on purpose, or that show too little. None may pass."""

import json
from pathlib import Path

import pytest

from tests import forked

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FLIP = """
import ctypes, itertools, os, time, torch
from stridecheck import Target

calls = itertools.count(1)

def first(name):
    return not os.path.exists(name) and not open(name, "w").close()

def flip(x, *args, **kwargs):
    y = x.flip(*args, **kwargs)
    {}
    return y

target = Target(library=torch, ops={{"flip": flip}}, {})
"""
UNREADABLE = """
import torch
from stridecheck import subclass_target

class Unreadable(torch.Tensor):
    def tolist(self):
        if {}:
            raise NotImplementedError
        return super().tolist()

    def repeat(self, *args, **kwargs):
        y = super().repeat(*args, **kwargs)
        y.repeated = True
        return y

target = subclass_target(lambda x: x.as_subclass(Unreadable))
"""
WHOLE = "compile=lambda f: f"


@pytest.fixture
def search(command, folder):
    def run(line, *more, keywords="", examples=32, ops="flip"):
        target = folder("wrong.py", FLIP.format(line, keywords))
        chosen = ("--ops", ops) if ops else ()
        budget = ("--examples", examples) if examples else ()
        return command("run", "--target", target, "--seed", 1, "--jobs", 1, *chosen, *budget, *more)

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("if next(calls) > 60: y.zero_()", "value"),
        ("if next(calls) % 25 == 0: ctypes.string_at(0)", "crash"),
    ],
)
def test_what_needs_earlier_programs_fails_and_is_replayed_with_them(search, command, line, kind):
    ran = search(line, examples=16)
    assert (ran.status, "not repeated: it was seen" in ran.out) == (1, True)
    assert {(f["kind"], f["status"]) for f in ran.findings} == {(kind, "not repeated")}
    finding = max(ran.findings, key=lambda f: f["repeats_after"])
    case = Path("stridecheck-report", finding["case"])
    assert len(json.loads(case.read_text())["ran_before"]) == finding["repeats_after"] > 0
    replayed = command("replay", case, "--target", "wrong.py")
    assert (replayed.status, f": {kind} on" in replayed.out) == (1, True)
    assert command("replay", case).status == 0
    shown = forked.script(Path("stridecheck-report", finding["repro"]))
    assert (shown.returncode != 0, shown.stdout[:8], "Traceback" in shown.stderr) == (
        True,
        "expected",
        False,
    )


@pytest.mark.parametrize(
    ("keywords", "fault", "kind"),
    [(WHOLE, "y.fill_(99)", "value"), (f"{WHOLE}, batch=4", "os.abort()", "crash")],
)
def test_what_happens_only_once_fails(search, keywords, fault, kind):
    line = f"if y.numel() and first('once'): {fault}"
    ran = search(line, "--dtypes", "int64", keywords=keywords, examples=64)
    assert [(f["kind"], f["status"], f["repeats_after"]) for f in ran.findings] == [
        (kind, "not repeated", 0)
    ]
    assert ran.status == 1


def test_a_stand_ins_death_is_not_the_targets(search):
    dies = "Target(library=torch, compile=lambda f: os.abort())"
    ran = search("pass", keywords=f"{WHOLE}, batch=2, stand_in={dies}", examples=18)
    assert (ran.status, ran.findings, ran.report["targets"][0]["programs"]) == (0, [], 18)


@pytest.mark.slow
def test_a_hang_takes_only_the_programs_like_it_out_of_the_search(search):
    hangs = "if x.dim() == 4: time.sleep(60)"
    common = ("--timeout", 0.3, "--dtypes", "int64", "--baseline", "known.json")
    assert search(hangs, *common, "--update-baseline").status == 0
    ran = search(f"{hangs}\n    if x.dim() == 1: y += 1", *common)
    assert ran.status == 1
    assert {(f["kind"], f["status"]) for f in ran.findings} == {("hang", "known"), ("value", "new")}
    assert ran.report["targets"][0]["ops"]["flip"]["not_checked"] > 0


@pytest.mark.parametrize(("call", "keywords"), [("(x, strided=True)", ""), ("(x, 1)", WHOLE)])
def test_a_type_error_from_inside_an_op_is_a_finding(search, call, keywords):
    ran = search(
        f"if not x.is_contiguous(): (lambda tensor: tensor){call}", keywords=keywords, examples=8
    )
    assert (ran.status, {f["kind"] for f in ran.findings if f["status"] == "new"}) == (
        1,
        {"raises"},
    )


@pytest.mark.parametrize(
    "definition", ["def clone(x): ...", "def clone(*a, **k): (lambda x: x)(*a, **k)"]
)
def test_an_argument_that_an_op_lacks_is_unsupported(command, folder, definition):
    library = folder("mine.py", f"from torch import arange, preserve_format\n{definition}")
    case = folder("case.py", "torch.clone(torch.arange(2), memory_format=torch.preserve_format)")
    ran = command("replay", case, "--target", library)
    assert (ran.status, "unexpected keyword argument 'memory_format'" in ran.out) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["functionalize", "jit_trace", "refs", "meta", "device:cpu"])
def test_words_in_a_message_excuse_nothing(command, folder, target):
    words = "unsupported operation: more than one element of the written-to tensor; not supported"
    patch = f"""
        import torch, torch._refs
        def wrong(*args):
            raise RuntimeError({words!r})
        torch.Tensor.roll = torch._refs.roll = wrong
    """
    case = folder("case.py", "x = torch.arange(2)\ndef f(x):\n    return x.roll(1)\nf(x)")
    ran = command("replay", case, "--target", target, "--import", folder("patch.py", patch))
    assert (ran.status, f": raises on {target}" in ran.out) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("error", "status"),
    [
        ("RuntimeError('unsupported operation: more than one element')", 1),
        ("NotImplementedError", 2),
    ],
)
def test_a_back_end_declines_by_the_class_of_its_error(command, folder, error, status):
    adapter = f"""
        from stridecheck import backend_target
        def backend(graph, inputs):
            raise {error}
        target = backend_target(backend)
    """
    case = folder("case.py", "x = torch.arange(2)\ndef f(x):\n    return x.roll(1)\nf(x)")
    assert command("replay", case, "--target", folder("mine.py", adapter)).status == status


def test_each_reason_is_shown_with_its_count(search):
    ran = search("if x.dim() > 1: raise NotImplementedError(f'rank {x.dim()} <b>')")
    [target] = ran.report["targets"]
    count = target["ops"]["flip"]["unsupported"]
    assert (ran.status, target["unsupported"]) == (0, {"NotImplementedError: rank N <b>": count})
    assert f"{count} times: NotImplementedError: rank N <b>" in ran.out
    assert f"rank N \\<b\\> | {count} |" in Path("stridecheck-report/report.md").read_text()
    assert "rank N &lt;b&gt;" in Path("stridecheck-report/report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("ops", "status"), [("flip", 2), ("flip,view", 2), (None, 0)])
def test_refusals_alone_do_not_check_an_op(search, ops, status):
    steady = ("--skip-ops", "median")  # eager's reads stray memory, which varies
    ran = search("raise NotImplementedError", *steady, ops=ops, examples=64 if ops else 600)
    tally = ran.report["targets"][0]["ops"]["flip"]
    assert (ran.status, tally["compared"]) == (status, tally["raised"])
    assert tally["raised"] > 0
    assert ("no result was compared for flip," in ran.out) == bool(ops)
    junit = Path("stridecheck-report/junit.xml").read_text()
    assert 'name="flip">\n      <skipped message="not checked: 0 compared' in junit


@pytest.mark.parametrize(
    ("when", "ops", "status", "message"),
    [
        ("self.shape != (4,)", "repeat", 2, "tensors could not be read"),
        ("hasattr(self, 'repeated')", "repeat,t", 2, "no result was compared for repeat,"),
        ("self.dim() == 3", "repeat", 0, "tensors, which could not be read"),
    ],
)
def test_values_that_cannot_be_read_are_counted(command, folder, when, ops, status, message):
    target = folder("mine.py", UNREADABLE.format(when))
    ran = command("run", "--target", target, "--ops", ops, "--examples", 30, "--seed", 1)
    assert (ran.status, message in ran.out) == (status, True)
    assert ran.report["targets"][0]["unread"]["values"] > 0


def test_a_case_whose_values_cannot_be_read_does_not_conform(command, folder):
    target = folder("mine.py", UNREADABLE.format("self.shape != (4,)"))
    ran = command("replay", folder("case.py", "torch.arange(6).view(2, 3)"), "--target", target)
    assert (ran.status, "could not be read" in ran.out) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(("more", "status"), [((), 2), (("--fail-on", "never"), 0)])
def test_a_handful_of_programs_is_no_pass(search, more, status):
    ran = search("time.sleep(0.05)", "--time", 0.5, *more, examples=None)
    assert (ran.status, ran.report["verdict"]) == (status, "inconclusive")
    assert "fewer than 20 programs were compared; give it more time" in ran.out


def test_replay_tries_random_values_in_three_orders(command, folder):
    last = "ops={'argmax': lambda x: torch.tensor(x.numel() - 1)}"
    first = "ops={'argmax': lambda x: torch.tensor(0)}"
    case = folder("case.py", "torch.randn(2).argmax()")
    for name, ops in (("last.py", last), ("first.py", first)):
        folder(
            name, f"import torch, stridecheck\ntarget = stridecheck.Target(library=torch, {ops})"
        )
        assert command("replay", case, "--target", name).status == 1
    assert command("replay", case).status == 0


def test_a_compiled_program_is_run_again_if_the_target_asks(search):
    third = (
        "lambda f: lambda *a, n=itertools.count(): f(*(map(torch.clone, a) if next(n) > 1 else a))"
    )
    assert search("pass", keywords=f"compile={third}", ops="t", examples=16).status == 0
    ran = search("pass", keywords=f"compile={third}, runs=3", ops="t", examples=16)
    assert (ran.status, "in run 3" in ran.findings[0]["subject"]) == (1, True)
    shown = forked.script(Path("stridecheck-report", ran.findings[0]["repro"]))
    assert (shown.returncode, shown.stdout.split()[0], shown.stderr) == (1, "expected", "")


def test_a_finding_is_confirmed_with_empty_caches(search):
    cached = "os.path.join(os.environ['TORCHINDUCTOR_CACHE_DIR'], os.path.basename(os.getcwd()))"
    ran = search(
        f"if first('searching'): first({cached})\n    if os.path.exists({cached}): y.zero_()",
        "--dtypes",
        "int64",
        examples=2,
    )
    assert {f["status"] for f in ran.findings} == {"not repeated"}
