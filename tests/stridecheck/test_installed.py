"""Copies that are installed away from the checkout."""

import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SUITE = ("env/bin/python", "-m", "pytest", "-n", "2", "--pyargs", "stridecheck.conformance.suite")


def run(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)


def install(place, *requirements):
    """The new environment borrows this one's libraries, but not its editable stridecheck."""
    assert not run(sys.executable, "-m", "venv", "--without-pip", "env").returncode
    for words in filter(None, (("--no-deps", place), requirements)):
        installed = run(sys.executable, "-m", "pip", "--python", "env", "install", *words)
        assert not installed.returncode, installed.stderr
    [site] = Path("env").glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(str(Path(pytest.__file__).parent.parent))
    where = run("env/bin/python", "-c", "import stridecheck; print(stridecheck.__file__)")
    assert Path(where.stdout.strip()).is_relative_to(Path.cwd())


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_suite_passes(folder, origin):
    if origin == "wheel":
        assert not run(sys.executable, "-m", "build", "--wheel", "-o", "dist", ROOT).returncode
        [wheel] = Path("dist").glob("*.whl")
        tops = {name.partition("/")[0] for name in ZipFile(wheel).namelist()}
        assert {top for top in tops if not top.endswith(".dist-info")} == {"stridecheck"}
        install(wheel)
    elif (ROOT / ".git").exists():
        install(f"git+{ROOT.as_uri()}")
    else:
        pytest.skip("not a git checkout")
    ran = run(*SUITE, *["--examples=1"] * (origin == "wheel"))
    assert ran.returncode == 0, ran.stdout
    assert run("env/bin/stridecheck", "explain", "torch.zeros(2, 3).t().view(6)").returncode == 0


@pytest.mark.release
def test_the_oldest_version_of_each_dependency_works(folder):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = [*project["dependencies"], *project["optional-dependencies"]["numpy"]]
    assert all(">=" in requirement for requirement in declared)
    oldest = dict(each.split(">=") for each in declared if not each.startswith("torch"))
    install(ROOT, *map("==".join, oldest.items()))
    assert (
        run("env/bin/stridecheck", "check", "torch", "--ops", "sin", "--out", "o").returncode == 0
    )
    assert "pytest 8.0.0" in run("env/bin/python", "-m", "pytest", "--version").stdout
    folder("conftest.py", "def pytest_addoption(parser): parser.addoption('--seed', type=int)")
    folder(
        "pyproject.toml", "[tool.stridecheck]\nops = 'view,transpose'\nexamples = 40\nseed = 1\n"
    )
    demo = ("--target", "demo:transpose-is-view")
    for target, status in ((("--target", "numpy"), 0), (demo, 1)):
        ran = run(*SUITE, *target, "--examples", "8", "--seed", "5")
        assert (ran.returncode, "seed 1" in ran.stdout) == (status, True), ran.stdout + ran.stderr
        ran = run("env/bin/stridecheck", "run", *target)
        assert (ran.returncode, ran.stderr) == (status, "")
    folder("pkg.py", "def flat(x): return x.view(-1)")
    folder("test_pkg.py", "import pkg, torch\ndef test_it(): pkg.flat(torch.randn(3, 4))")
    ran = run(*SUITE[:3], "test_pkg.py", "--check-layouts", "pkg", "--out", "calls")
    assert (ran.returncode, "raises-flat" in ran.stdout) == (1, True), ran.stdout + ran.stderr
    assert "<svg" in Path("stridecheck-report/report.html").read_text()
    piped = subprocess.run(
        f"env/bin/stridecheck run {' '.join(demo)} --out piped | true", shell=True, check=False
    )
    assert (piped.returncode, Path("piped/report.html").is_file()) == (0, True)
