"""`stridecheck exhaust`"""

import argparse
import sys

from stridecheck.cli.options import add_settings
from stridecheck.cli.searching import search_and_report
from stridecheck.conformance.harness.examples import Block
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.harness.settings.project_file import report_folder
from stridecheck.conformance.harness.settings.schema import read_settings
from stridecheck.conformance.programs.modes.programs import checker_of
from stridecheck.conformance.programs.search.sources import Enumerated
from stridecheck.conformance.programs.spec import targets_in
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program import Program
from stridecheck.reports.output import withdraw_pass
from stridecheck.strategies.enumeration import SCOPES

_SETTINGS = ("target", "ops", "skip-ops", "jobs", "timeout", "import", "baseline", "out")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scope",
        choices=SCOPES,
        default="default",
        help="every layout op on small layouts, or view and reshape on many more",
    )
    add_settings(parser, _SETTINGS)


def execute(args: argparse.Namespace) -> int:
    withdraw_pass(report_folder(args.out))
    targets, scope = targets_in(read_settings(vars(args), _SETTINGS)), SCOPES[args.scope]
    if not set(scope.ops) & set(targets[0].asked.ops):
        ops = ", ".join(scope.ops)
        raise BadInput(f"the {args.scope} scope has none of these ops; it has {ops}")

    def sweep(search: Search[Program]) -> None:
        if (checker := checker_of(search.profile)).whole:
            raise BadInput(f"exhaust needs an op-by-op target, and {search.run.name} compiles")
        parts = (Enumerated(args.scope, n, checker.vocabulary.ops) for n in range(scope.parts))
        search.replay(search.runner.known.entries)
        search.through(Block(part, range(sys.maxsize)) for part in parts)

    return search_and_report(targets, args, sweep, scope.bound)
