"""`stridecheck exhaust`"""

import argparse
import sys

from stridecheck.cli.options import add_settings
from stridecheck.cli.searching import conclude, search_and_report
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.harness.settings.project_file import report_folder
from stridecheck.conformance.harness.settings.schema import read_settings
from stridecheck.conformance.harness.workers.fork_server import fork_server
from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.programs.search.blocks import Block
from stridecheck.conformance.programs.search.sources import Enumerated
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.output import withdraw_pass
from stridecheck.reports.verdict import exit_status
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
    settings = read_settings(vars(args), _SETTINGS)
    fork_server(settings.targets)  # reading a baseline may need eager
    options, scope = settings.options(), SCOPES[args.scope]
    if not set(scope.ops) & set(options.vocabulary.ops):
        raise BadInput(
            f"the {args.scope} scope has none of these ops; it has {', '.join(scope.ops)}"
        )

    def sweep(search: Search) -> None:
        profile = search.checker.profile
        if not isinstance(profile.mode, OpByOp):
            raise BadInput(f"exhaust needs an op-by-op target, and {profile.name} compiles")
        ops = search.checker.vocabulary.ops
        parts = (Enumerated(args.scope, part, ops) for part in range(scope.parts))
        search.replay(search.checker.known.entries)
        search.through(Block(part, range(sys.maxsize)) for part in parts)

    names = settings.targets
    session = search_and_report(names, settings, options, sweep, scope.bound, args.command)
    return conclude(session.report, exit_status(session.report))
