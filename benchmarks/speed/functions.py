"""What checking a function costs, against the last release. The Llama needs transformers."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from benchmarks.speed.command import SEED, checkout, importing, stridecheck

LAST_RELEASE = "cd95d6e"
ROWS = 2560  # two such tensors take 20 MiB
_RUNS = 5


def workload(tree: str, name: str, number: int) -> dict[str, float]:
    command = [sys.executable, "-P", Path(__file__).with_name("workloads.py"), name, str(number)]
    runs = [json.loads(subprocess.check_output(command, env=importing(tree))) for _ in range(_RUNS)]
    return {figure: median(run[figure] for run in runs) for figure in runs[0]}


def check_torch(tree: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        cost = stridecheck("check", "torch", f"--seed={SEED}", f"--out={out}", tree=tree)
        [record] = json.loads(Path(out, "report.json").read_text())["targets"]
    return {"seconds": cost.wall, "findings": len(record["findings"])}


def measure(scale: float) -> Iterator[str]:
    rows = max(2, round(ROWS * scale))
    work = {
        "a norm of 4 rows": lambda tree: {"calls": workload(tree, "plain", 4)["calls"]},
        f"a norm of {rows:,} rows": lambda tree: workload(tree, "plain", rows),
        "the same as a custom op": lambda tree: workload(tree, "custom", rows),
        "100 tensors": lambda tree: workload(tree, "many", 100),
        "a Llama": lambda tree: workload(tree, "llama", 4) if find_spec("transformers") else {},
        "`check torch`": check_torch,
    }
    with checkout(LAST_RELEASE) as last:
        yield f"| work | figure | {LAST_RELEASE} | now | ratio |"
        for name, figures in work.items():
            then, now = figures(last), figures("")
            for figure in now:
                ratio = f"{then[figure] / now[figure]:.1f}" if now[figure] else ""
                yield f"| {name} | {figure} | {then[figure]:.3g} | {now[figure]:.3g} | {ratio} |"
            if not now:
                yield f"| {name} | not measured, as transformers is not installed | | | |"
