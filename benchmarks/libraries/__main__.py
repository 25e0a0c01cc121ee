"""Check each package, and confirm each finding: python -m benchmarks.libraries [NAME...]

A finding is confirmed if its script fails, and passes once its layouts, if it has any, are taken
out. The name `torch` stands for PyTorch's own samples.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent
OUT = Path("stridecheck-report/libraries")


def status(script):
    """None if it did not get as far as the fault."""
    ran = subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True)
    reached = "expected" in ran.stdout or "in call" in ran.stderr or not ran.returncode
    return ran.returncode if reached else None


def is_confirmed(finding):
    script = finding["script"]
    control = script.replace("(laid_out=True)", "(laid_out=False)")
    return bool(status(script)) and ("if laid_out" not in script or status(control) == 0)


for name in sys.argv[1:] or ("liger", "bitsandbytes", "kornia", "einops"):
    source = name if name == "torch" else str(HERE / f"{name}_calls.py")
    command = ["check", source, "--seed", "0", "--out", str(OUT / name)]
    command += ["--triton-on-cpu"] * (name == "liger")
    subprocess.run([sys.executable, "-m", "stridecheck", *command], capture_output=True)
    [run] = json.loads((OUT / name / "report.json").read_text())["targets"]
    with ThreadPoolExecutor(2) as threads:
        confirmed = list(threads.map(is_confirmed, run["findings"]))
    print(
        f"{name}: {run['calls']} calls, {len(run['unchecked'])} not checked, "
        f"{run['steps']} layouts, {run['seconds']:.0f} s, "
        f"{len(confirmed)} findings, {sum(confirmed)} confirmed"
    )
    for finding, real in zip(run["findings"], confirmed):
        remark = "" if real else " NOT CONFIRMED"
        print(f"  {finding['op']}: {finding['subject']} [{finding['id']}]{remark}", flush=True)
