"""`stridecheck replay`"""

import argparse
from collections.abc import Iterator
from contextlib import closing

from stridecheck.cli.console import say
from stridecheck.cli.options import add_settings
from stridecheck.conformance.harness.settings.schema import Settings, read_settings
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.programs.oracles.choice import EAGER
from stridecheck.conformance.programs.spec import set_eager_apart, targets_in
from stridecheck.conformance.replay.cases import Outcome, replay_case
from stridecheck.conformance.replay.report import read_report
from stridecheck.conformance.replay.runs import Runner
from stridecheck.conformance.replay.verdicts import replay_report
from stridecheck.reference_impl.errors import FailedAssertion
from stridecheck.reference_impl.program.load import load_case
from stridecheck.reports.terminal import Span
from stridecheck.reports.verdict import Verdict, status_of
from stridecheck.reports.wording import one_line

_SETTINGS = ("target", "import", "timeout", "fail-on", "out")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", nargs="+", metavar="FILE", help="a .json or .py case")
    parser.add_argument(
        "--run",
        action="store_true",
        help="execute each file, such as a bug report, and check what it compiles against eager",
    )
    add_settings(parser, _SETTINGS)


def execute(args: argparse.Namespace) -> int:
    settings, verdicts = read_settings(vars(args), _SETTINGS), set()
    for path, (verdict, text, notes) in (_run if args.run else _read)(args.cases, settings):
        say(Span(one_line(path, 4096), verdict), f": {text}")
        for note in notes:
            say(f"  note: {one_line(note, 500)}")
        verdicts.add(verdict)
    return status_of(verdicts, findings_fail=settings.fail_on != "never")


def _read(paths: list[str], settings: Settings) -> Iterator[tuple[str, Outcome]]:
    set_eager_apart(targets := targets_in(settings))  # reading a case may need eager
    cases = {}
    for path in paths:
        try:
            cases[path] = load_case(path, EAGER)
        except FailedAssertion as failed:
            yield path, Outcome(Verdict.DIVERGES, f"its own check fails at {one_line(str(failed))}")
    for spec in targets if cases else ():
        with closing(Pool(spec)) as pool:
            yield from ((path, replay_case(pool, case)) for path, case in cases.items())


def _run(paths: list[str], settings: Settings) -> Iterator[tuple[str, Outcome]]:
    reports = [*map(read_report, paths)]
    set_eager_apart([runner := Runner.of(reports, settings)])
    for target in targets_in(settings) if settings.target else [None]:
        yield from ((report.path, replay_report(report, runner, target)) for report in reports)
