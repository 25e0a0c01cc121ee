"""How long `report.html` takes to write, to open in Chromium and to search, with many findings.

    python benchmarks/report_page.py [--findings 3000] [--out DIR]

It needs `playwright` and a `chromium` on the PATH. The report is synthetic: ten targets and 700
ops. Each finding has two pictures of three tensors over 24 cells, which is more than is usual.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import sync_playwright

from stridecheck.reference_impl.layout.classes import LAYOUT_CLASSES
from stridecheck.reference_impl.layout.core import Layout
from stridecheck.reference_impl.registry import OPS
from stridecheck.reports import output
from stridecheck.reports.record import (
    KINDS,
    Cause,
    Finding,
    OpTally,
    Report,
    TargetRun,
    TensorState,
)

SOURCE = "x = torch.arange(24).view(4, 6)\nv0 = x.t()\nv1 = v0[1::2]\nv1.fill_(99)\n"
LAYOUTS = {
    "x": Layout((4, 6), (6, 1)),
    "v0": Layout((6, 4), (1, 6)),
    "v1": Layout((3, 4), (2, 6), 1),
}
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
SEARCHED = f"""async (words) => {{
  const start = performance.now(), box = document.getElementById("search");
  box.value = words;
  box.dispatchEvent(new Event("input"));
  await {PAINTED};
  return (performance.now() - start) / 1000;
}}"""


def tensors(written: range) -> tuple[TensorState, ...]:
    memory = tuple("99" if at in written else str(at) for at in range(24))
    return tuple(
        TensorState(
            *(name, layout.sizes, "int64", layout.strides, layout.offset, 0),
            *(tuple(memory[at] for at in layout.addresses()), memory),
        )
        for name, layout in LAYOUTS.items()
    )


def synthetic_report(findings: int) -> Report:
    names = [*OPS, *(f"nn.functional.op{at}" for at in range(700 - len(OPS)))]
    ops = {op: OpTally(1200, 100, 4, layouts=dict.fromkeys(LAYOUT_CLASSES, 150)) for op in names}
    runs = [TargetRun(f"target{at}", programs=20_000, ops=ops) for at in range(10)]
    expected, actual = tensors(range(1, 24, 2)), tensors(range(1, 20, 2))
    example = Finding(
        *(Cause("value", "fill_", "values", ()), {"format": 1}, SOURCE, SOURCE * 20, 3),
        *("values of x", str(expected[0].values), str(actual[0].values), "x", expected, actual),
    )
    for at in range(findings):
        cause = Cause(KINDS[at % len(KINDS)], names[at % len(names)], f"symptom {at}", ())
        runs[at % len(runs)].findings.append(replace(example, cause=cause))
    return Report({"note": "synthetic findings"}, runs)


def seconds_taken(page_file: Path, findings: int) -> dict[str, list[float]]:
    """From the request, or a change in the search box, until a frame has been drawn."""
    times: dict[str, list[float]] = {"open": [], "search": [], "clear the search": []}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(5):
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(page_file.resolve().as_uri())
            page.evaluate(PAINTED)
            times["open"].append(time.perf_counter() - start)
            for what, words in (("search", "op12"), ("clear the search", "")):
                times[what].append(page.evaluate(SEARCHED, words))
                assert (page.inner_text("#shown") == f"{findings} of {findings}") == (not words)
            page.close()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description="Time report.html with many findings.")
    parser.add_argument("--findings", type=int, default=3000)
    parser.add_argument("--out", type=Path, help="keep the report here")
    arguments = parser.parse_args()
    report = synthetic_report(arguments.findings)
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch)
        start = time.perf_counter()
        output.write(report, out)
        print(f"write every file: {time.perf_counter() - start:.2f} s")
        for name in ("report.html", "report.md", "report.json"):
            print(f"{name}: {(out / name).stat().st_size / 2**20:.2f} MiB")
        times = seconds_taken(out / "report.html", arguments.findings)
    for what, each in times.items():
        print(f"{what}: median {statistics.median(each):.2f} s, worst {max(each):.2f} s, of 5")


if __name__ == "__main__":
    main()
