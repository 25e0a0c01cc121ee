"""`stridecheck exhaust`"""

import argparse
import sys

from conformance.cli.common import add_settings, exit_status, finish
from conformance.cli.progress import Progress
from conformance.running.search import Block, Search
from conformance.running.session import run
from conformance.running.sources import Enumerated
from conformance.settings import DEFAULT_OUT, read_settings
from reference_impl.errors import BadInput
from reports import output
from strategies.enumeration import SCOPES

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
    settings = read_settings(vars(args)).only(_SETTINGS)
    options, scope = settings.options(), SCOPES[args.scope]
    if not set(scope.ops) & set(options.vocabulary.ops):
        raise BadInput(
            f"the {args.scope} scope has none of these ops; it has {', '.join(scope.ops)}"
        )
    out = settings.values.get("out", DEFAULT_OUT)
    output.prepare(out)
    print(scope.bound, flush=True)

    def sweep(search: Search) -> None:
        if search.bench.profile.whole:
            raise BadInput(f"exhaust needs an op-by-op target, and {search.bench.name} compiles")
        ops = search.bench.vocabulary.ops
        parts = (Enumerated(args.scope, part, ops) for part in range(scope.parts))
        search.through(Block(part, range(sys.maxsize)) for part in parts)

    progress = Progress()
    report = run(settings.targets, options, sweep, progress)
    progress.clear()
    finish(report, out, args)
    return exit_status(report)
