"""`triton_on_cpu()` cannot be undone, so each test starts a process."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


def python(*words, **environment):
    command, environment = [sys.executable, *map(str, words)], os.environ | environment
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)


@pytest.fixture(params=[None, pytest.param("3.4.0", marks=pytest.mark.release)], scope="module")
def triton_path(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("triton")
    if request.param:
        wanted = "--quiet", "--no-deps", f"--target={folder}", f"triton=={request.param}"
        assert python("-m", "pip", "install", *wanted).returncode == 0
    return str(folder)


@pytest.mark.parametrize(("name", "skipped"), [("interpreter", 1), ("planted", 0)])
def test_kernels_under_the_flag(triton_path, name, skipped):
    tests = ROOT / f"tests/fixtures/triton/test_{name}.py"
    ran = python("-m", "pytest", "-rs", "--triton-on-cpu", tests, PYTHONPATH=triton_path)
    assert (ran.returncode, ran.stdout.count("SKIPPED [1]")) == (0, skipped), ran.stdout
    assert ran.stdout.count("SKIPPED") == ran.stdout.count("cannot run inline_asm")


def test_its_own_example():
    code = (
        "import doctest, stridecheck as s; doctest.run_docstring_examples(s.triton_on_cpu, {}, 1)"
    )
    assert python("-c", code).stdout.count("\nok\n") == 3


@pytest.mark.parametrize(
    ("before", "said"),
    [
        ("import triton", "has been imported already"),
        ("import sys; sys.modules['triton'] = None", "Triton is not installed"),
    ],
)
def test_it_says_why_it_cannot_start(before, said):
    ran = python("-c", f"{before}; import stridecheck; stridecheck.triton_on_cpu()")
    assert said in ran.stderr.splitlines()[-1]
    ran = python("-c", f"{before}; import pytest; pytest.main(['--triton-on-cpu'])")
    assert (ran.returncode, [said in line for line in ran.stderr.splitlines()]) == (2, [True])


KERNELS = """
    import torch, triton, triton.language as tl
    WRONG = True

    @triton.autotune([triton.Config({"B": 16}), triton.Config({"B": 8})], ["n"])
    @triton.jit
    def kernel(x, out, n, stride, BUG: tl.constexpr, B: tl.constexpr):
        for start in range(0, n, 16 if BUG == "config" else B):
            at = start + tl.arange(0, B).to(tl.int64)
            tl.store(out + at, 2 * tl.load(x + at * stride, at < n + (BUG == "mask")), at < n)
            if BUG == "gap" and stride > 1:
                tl.load(x + 1)

    def double(x, bug):
        assert x.is_cuda
        out = torch.zeros(len(x), device="cuda")
        kernel[(1,)](x, out, len(x), x.stride(0), bug * WRONG)
        return out

    def config(x): return double(x, "config")
    def mask(x): return double(x, "mask")
    def gap(x): return double(x, "gap")

    def calls():
        for fn in (config, mask, gap):
            yield fn, lambda n: (torch.randn(n + 1, device="cuda"),)
"""


def test_from_a_file_with_replays_and_scripts(folder, command):
    ran = command("check", folder("kernels.py", KERNELS), "--triton-on-cpu", "--examples=0")
    assert sorted(finding["fault"] for finding in ran.findings) == [
        "reads outside x, on packed tensors, at n=1",
        "reads outside x, when x is gapped, at n=1",
        "wrong result, on packed tensors, in autotune configuration 2, at n=8",
    ]
    [replay] = [line for line in ran.out.splitlines() if "replay:" in line][:1]
    assert command(*shlex.split(replay)[2:]).status == 1
    scripts = [folder(f"{at}.py", finding["script"]) for at, finding in enumerate(ran.findings)]
    assert [python(script).returncode for script in scripts] == [1] * 3
    folder("kernels.py", KERNELS.replace("WRONG = True", "WRONG = False"))
    assert [python(script).returncode for script in scripts] == [0] * 3


def test_under_both_flags(folder):
    folder("kernels.py", KERNELS)
    folder(
        "test_kernels.py",
        """
        import kernels, torch

        def test_gap():
            x = torch.randn(20).cuda()
            torch.testing.assert_close(kernels.gap(x), 2 * x)
            kernels.gap(x.view(2, 10)[0].half())
        """,
    )
    flags = "-m", "pytest", "--triton-on-cpu", "--check-layouts", "kernels"
    ran = python(*flags)
    assert ("1 passed" in ran.stdout, ran.returncode) == (True, 1)
    assert "reads outside x, when x is gapped" in ran.stdout
    assert "--stridecheck-ops gap --triton-on-cpu" in ran.stdout
    [script] = Path("stridecheck-report/repro").iterdir()
    assert "between the elements of x" in python(script, TRITON_INTERPRET="1").stderr
    assert python(*flags, "--no-bounds", "-n2").returncode == 0


def test_the_readmes_kernel_passes_once_it_is_mended(folder):
    test = Path(shutil.copy(ROOT / "examples/my_matmul.py", "."))
    [line] = [line for line in test.read_text().splitlines() if "check_layouts(" in line]
    assert line.strip() in (ROOT / "README.md").read_text()
    test.write_text(test.read_text().replace("n, n < N,", "n, (n < N) & (k[:, None] < K),"))
    assert python("-m", "pytest", "--triton-on-cpu", test).returncode == 0
