"""`stridecheck targets`"""

import argparse
from contextlib import closing

from stridecheck.cli.console import say
from stridecheck.cli.options import add_settings
from stridecheck.conformance.harness.settings.schema import Settings, read_settings
from stridecheck.conformance.harness.workers.fork_server import fork_server
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.programs.modes.programs import checker_of
from stridecheck.conformance.programs.observe.aspects import ASPECTS
from stridecheck.conformance.programs.spec import TargetSpec, targets_in
from stridecheck.conformance.targets.loading import listed_names
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.registry import OPS
from stridecheck.reports.wording import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="T", help="show only these")
    add_settings(parser, ["import"])


def execute(args: argparse.Namespace) -> int:
    names = args.names or listed_names()
    settings = Settings(target=tuple(names), imports=read_settings(vars(args)).imports)
    fork_server(targets := targets_in(settings))
    for spec in targets:
        try:
            lines = _describe(spec)
        except BadInput as bad:
            if args.names:
                raise
            lines = [one_line(str(bad).removeprefix(f"target {spec.name!r} "))]
        say("\n    ".join([one_line(spec.name), *lines]))
    return 0


def _describe(spec: TargetSpec) -> list[str]:
    with closing(Pool(spec)) as pool:
        run, checker = pool.profile.run, checker_of(pool.profile)
    seen = [aspect for aspect in ASPECTS if aspect not in run.unobserved]
    ops = f"{len(checker.vocabulary.ops)} of {len(OPS)} ops"
    return [
        one_line(run.description),
        f"runs here; checks {ops} {checker.observed}: {', '.join(seen)}, errors",
    ]
