"""`stridecheck targets`"""

import argparse

from stridecheck.cli.console import say
from stridecheck.cli.options import add_settings
from stridecheck.conformance.harness.settings.options import Options
from stridecheck.conformance.harness.settings.schema import read_settings
from stridecheck.conformance.harness.workers.fork_server import fork_server
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.programs.observe.aspects import ASPECTS
from stridecheck.conformance.targets.loading import expand, listed_names
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.registry import OPS
from stridecheck.reports.wording import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="T", help="show only these")
    add_settings(parser, ["import"])


def execute(args: argparse.Namespace) -> int:
    names = expand(args.names) or listed_names()
    options = Options(imports=read_settings(vars(args)).imports)
    fork_server(names)
    for name in names:
        try:
            lines = _describe(name, options)
        except BadInput as bad:
            if args.names:
                raise
            lines = [one_line(str(bad).removeprefix(f"target {name!r} "))]
        say("\n    ".join([one_line(name), *lines]))
    return 0


def _describe(name: str, options: Options) -> list[str]:
    with Pool(options.spec(name)) as pool:
        profile = pool.profile
    seen = [aspect for aspect in ASPECTS if aspect not in profile.unobserved]
    ops = f"{len(profile.vocabulary.ops)} of {len(OPS)} ops"
    return [
        one_line(profile.description),
        f"runs here; checks {ops} {profile.mode.observed}: {', '.join(seen)}, errors",
    ]
