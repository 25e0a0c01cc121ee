"""`stridecheck replay`"""

import argparse

from conformance.cli.common import add_settings
from conformance.running.bench import Bench
from conformance.running.worker import preload
from conformance.settings import read_settings
from reference_impl.program import Program
from reference_impl.program.load import load_case
from reference_impl.program.printer import Printer
from reference_impl.program.trace import record
from reports.terminal import finding_text
from reports.wording import listed, one_line

_SETTINGS = ("target", "import", "timeout", "fail-on")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", nargs="+", metavar="CASE", help="a .json or .py case")
    add_settings(parser, _SETTINGS)


def execute(args: argparse.Namespace) -> int:
    settings = read_settings(vars(args)).only(_SETTINGS)
    programs = {path: load_case(path) for path in args.cases}
    preload(settings.targets)
    statuses = set()
    for name in settings.targets:
        with Bench(name, settings.options()) as bench:
            for path, program in programs.items():
                status, text = _replay(bench, program)
                print(f"{one_line(path, 4096)}: {text}", flush=True)
                statuses.add(status)
                bench.rest()  # each case gets a process of its own
    if settings.values.get("fail-on") == "never":
        statuses.discard(1)
    return 1 if 1 in statuses else max(statuses, default=0)


def _replay(bench: Bench, program: Program) -> tuple[int, str]:
    target = one_line(bench.name) + (" (deliberately wrong)" if bench.profile.blank.demo else "")
    ops, finding = bench.examine(program)
    if finding and finding.fails:
        return 1, finding_text(target, bench.blame(finding))
    if any(tally.unspecified for tally in ops.values()):
        step, why = record(program, stepwise=False).unspecified or (None, None)
        return 0, f"unspecified: at `{step and Printer().statement(step)}`, {why}"
    unchecked = [op for op, tally in ops.items() if tally.unsupported]
    unchecked = unchecked or [op for op, tally in ops.items() if tally.not_checked]
    if unchecked or not ops:
        return (
            2,
            f"not checked on {target}: it did not run or promise {listed(unchecked) or 'any step'}",
        )
    if finding:
        return 0, finding_text(target, finding)
    unobserved = bench.profile.blank.unobserved
    gaps = f"; not checked: {', '.join(unobserved)}" if unobserved else ""
    steps = sum(tally.compared for tally in ops.values())
    raised = sum(tally.raised for tally in ops.values())
    refused = f", {raised} refused by both sides" if raised else ""
    return 0, f"conforms on {target} ({steps} steps compared{refused}{gaps})"
