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
