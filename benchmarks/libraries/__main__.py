"""Check each package, and confirm each finding: python -m benchmarks.libraries [NAME...]

A finding is confirmed if its script fails, and passes once its layouts, if it has any, are taken
out. The name `torch` stands for PyTorch's own samples.
"""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent
OUT = Path("stridecheck-report/libraries")


def status(script):
    ran = subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True)
    return ran.returncode if "expected" in ran.stdout else None


def is_confirmed(finding):
    control, has_layouts = re.subn(r"(?m)^layouts = .*", "layouts = {}", finding["script"])
    return bool(status(finding["script"])) and (not has_layouts or status(control) == 0)


for name in sys.argv[1:] or ("liger", "bitsandbytes", "kornia", "einops"):
    source = name if name == "torch" else str(HERE / f"{name}_calls.py")
    command = ["check", source, "--seed", "0", "--out", str(OUT / name)]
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
