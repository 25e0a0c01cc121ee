import re
from pathlib import Path

import pytest

from tests import forked

SCRIPTS = sorted((Path(__file__).parents[1] / "fixtures" / "scripts").glob("*.py"))
COPIES = "import torch\ntorch.zeros(2, 3).t().reshape(6)\n"


def explain(*words):
    return forked.python("-m", "stridecheck", "explain", *words)


@pytest.mark.parametrize(
    "script",
    [pytest.param(s, id=s.stem, marks=[pytest.mark.slow] * (s != SCRIPTS[0])) for s in SCRIPTS],
)
def test_the_marked_lines_are_the_ones_named(script, folder):
    text = script.read_text()
    kind = re.match(r"# symptom: (\S+)", text)[1].replace("-", " ")
    lines = {line.rpartition("# ")[2]: at for at, line in enumerate(text.splitlines(), 1)}
    ran = explain("--html", "page.html", "--run", folder("a.py", re.sub(r"#.*", "", text)))
    assert (ran.returncode, ran.stderr) == (0, "")
    for output in (ran.stdout, Path("page.html").read_text()):
        assert re.findall(rf"{kind}: a.py:(\d+)", output) == [str(lines["SYMPTOM"])]
        assert {*re.findall(r"cause: a.py:(\d+)", output)} == {str(lines["CAUSE"])}


@pytest.mark.slow
def test_the_script_runs_as_under_python(folder):
    for name in ("reports", "strategies", "conformance"):
        folder(f"app/{name}.py", "mine = True")
    folder("app/turning.py", "def turn(x):\n    return x.t()  # <b>\x1b[31m")
    script = """
        import os, pickle, sys, torch, conformance, reports, strategies
        from turning import turn
        class Mine: pass
        pickle.dumps(Mine())
        print(__name__, sys.argv, os.path.isabs(__file__), conformance.mine, reports.mine)
        os.chdir("/")
        turn(torch.zeros(2, 3)).flatten()
        sys.stdout.close()
        sys.exit(0)
    """
    name = folder("app/main.py", script)
    ran = explain("--html", "page.html", "--run", name, "--h", "--", "--html", "x")
    assert "__main__ ['app/main.py', '--h', '--', '--html', 'x'] True True True" in ran.stdout
    assert (ran.returncode, "cause: app/turning.py:2" in ran.stdout) == (0, True)
    assert "\x1b" not in ran.stdout
    assert "<b>" not in Path("page.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("torch.zeros(6).view(4)", 'a.py", line 3, in <module>'),
        ("try: torch.zeros(2, 3).t().view(6)\nexcept RuntimeError: 1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(3)", "exited with status 3"),
        ("def (", "SyntaxError"),
    ],
)
def test_another_death_shows_its_own_traceback_after_what_was_learnt(folder, ending, said):
    ran = explain("--run", folder("a.py", COPIES + ending))
    assert (ran.returncode, said in ran.stderr) == (2, True)
    assert ("hidden copy: a.py:2" in ran.stdout) == (said != "SyntaxError")
    assert set(re.findall(r'File ".*?(\w+.py)"', ran.stderr)) <= {"a.py"}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--run"], "takes a script"),
        (["--run", "--html", "page.html", "a.py"], "--run comes last"),
        (["--run", "missing.py"], "no such file"),
        (["--html", "a.py", "--run", "a.py"], "would overwrite"),
        (["a.py"], "use `stridecheck explain --run a.py`"),
    ],
)
def test_bad_input_is_one_message_and_nothing_is_executed(command, folder, words, said):
    folder("a.py", "import torch\nopen('ran', 'w')\ntorch.nn.Linear(2, 2)(torch.zeros(2))")
    ran = command("explain", *words)
    assert (ran.status, said in ran.err, Path("ran").exists()) == (2, True, False)


IN_A_PACKAGE = """
    def flat(x):
        return x.view(-1)

    def kernel(x):
        if not x.is_contiguous():
            raise ValueError("x must be contiguous")
"""


@pytest.mark.parametrize(
    ("code", "said", "cause"),
    [
        (
            "picture = torch.rand(5, 4, 3).permute(2, 0, 1).requires_grad_()\n"
            "torch.optim.LBFGS([picture]).step(lambda: picture.square().sum().backward() or 0)",
            "The view is torch's own, on picture.grad.\n    This shape cannot be a view.",
            "torch.rand(5, 4, 3).permute(2, 0, 1)",
        ),
        (
            "net = torch.nn.Sequential(torch.nn.Linear(2, 3))\n"
            "net[0].weight = torch.nn.Parameter(torch.rand(2, 3).T)\n"
            "torch.nn.utils.parameters_to_vector(net.parameters())",
            "net[0].weight has shape (3, 2)",
            "torch.rand(2, 3).T",
        ),
        (
            "rows = torch.rand(4, 6)[:, :4]\npackage.flat(rows)",
            "package's own, on rows",
            "torch.rand(4, 6)[:, :4]",
        ),
        (
            "y = torch.rand(2, 3).t() + 1\nassert y.is_contiguous(), f'not {y.stride()}'",
            "not contiguous: a.py:3\n    > assert y.is_contiguous()",
            "torch.rand(2, 3).t()",
        ),
        ("package.kernel(torch.rand(2, 3).mT)", "called from: a.py:2", "torch.rand(2, 3).mT"),
    ],
)
def test_a_fix_is_one_that_the_user_can_make(folder, code, said, cause):
    folder("site-packages/package.py", IN_A_PACKAGE)
    code = f"import sys, torch; sys.path.append('site-packages'); import package\n{code}"
    ran = explain("--run", folder("a.py", code))
    assert (ran.returncode, said in ran.stdout) == (0, True), ran.stdout + ran.stderr
    [fix] = re.findall(r"Fixes:\n +(.*?\))\s+at a.py", ran.stdout)
    assert (fix, "reshape(" in ran.stdout) == (f"{cause}.contiguous()", False)
    assert forked.script(folder("a.py", code.replace(cause, fix))).returncode == 0


def test_another_assertion_is_not_laid_at_a_layout(folder):
    code = "import torch\nx = torch.rand(2, 3).t()\nassert not x.is_contiguous()\nassert 0"
    ran = explain("--run", folder("a.py", code))
    assert (ran.returncode, "not contiguous" in ran.stdout) == (2, False)
