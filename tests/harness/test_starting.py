"""How workers start, and what they are given time for."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from stridecheck.conformance.calls.recording.unpacking import modes_now, with_modes

pytestmark = pytest.mark.slow


def python(text):
    done = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr


def test_importing_the_op_samples_starts_no_cuda():
    """Workers are forks of the process that has imported them."""
    python("""if True:
        import torch, torch._dynamo

        started = []
        vars(torch.cuda).update(is_available=lambda: True, device_count=lambda: 1)
        torch.cuda._lazy_init = lambda: started.append(1) or 1 / 0
        from stridecheck.conformance.torch_internals.opinfo import entries

        assert "add" in entries() and not started and torch.cuda.is_available()
    """)


def test_the_fork_server_does_not_ask_cuda_for_its_gpus(folder, monkeypatch):
    """Where there is one, no worker could then start CUDA, as Dynamo does even for the CPU."""
    text = """
        import sys
        if "forkserver" in str(sys.orig_argv):
            import torch
            torch._C._cuda_getDeviceCount = lambda: open("asked", "a").write("CUDA")
            torch.cuda._device_count_nvml = lambda: open("asked", "a").write("NVML")
            torch.cuda.is_available()  # as importing inductor does in torch 2.11
    """
    folder("site/sitecustomize.py", text)
    monkeypatch.setenv("PYTHONPATH", "site")
    python("from stridecheck.cli import main; assert not main(['targets', 'eager'])")
    assert Path("asked").read_text() == "NVML"


def test_macos_never_forks(folder):
    folder("sitecustomize.py", "import os\nos.fork = None")
    text = "import sys; from stridecheck.cli import main\n"
    text += "from stridecheck.conformance.harness.workers import fork_server as server\n"
    text += "import importlib, os; os.environ['PYTHONPATH'] = '.'; os.fork = None\n"
    text += "sys.platform = 'darwin'; importlib.reload(server); sys.platform = 'linux'\n"
    words = "run --target aot_eager --ops nn.functional.linear,view --examples 5 --jobs 1"
    words += " --fail-on never"
    python(text + f"sys.exit(main({words.split()}))")


@pytest.mark.parametrize(
    ("home", "seconds", "rounds", "kinds"),
    [
        ("triton.compiler.compiler", 2.5, 1, []),
        ("triton.testing", 0.4, 7, []),
        ("triton.testing", 600, 1, ["hang"]),
    ],
)
def test_compiling_and_tuning_are_no_hang(folder, command, home, seconds, rounds, kinds):
    text = f"""
        import time, torch

        scope, done = {{"__name__": {home!r}, "time": time}}, []
        exec("def work(): time.sleep({seconds})", scope)

        def kernel(x):
            for _ in range({rounds} * (not done and not x.is_contiguous())):
                done.append(scope["work"]())
            return x + 1

        def calls():
            yield kernel, (torch.randn(3),), {{}}, {{"skip_layouts": ["far"]}}
    """
    ran = command("check", folder("mine.py", text), "--timeout", 1, "--jobs", 1)
    assert (ran.status, [finding["kind"] for finding in ran.findings]) == (len(kinds), kinds)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["cpu", "cuda", "xpu", "mps"])
def test_autocast_is_recorded_for_every_device(kind):
    torch.set_autocast_enabled(kind, True)
    try:
        modes = modes_now()
    finally:
        torch.set_autocast_enabled(kind, False)
    assert modes["autocast"] == {kind: torch.get_autocast_dtype(kind)}
    with with_modes(modes):
        assert torch.is_autocast_enabled("cpu") == (kind == "cpu")
