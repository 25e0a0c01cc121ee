"""`stridecheck targets`"""

import argparse

from conformance.cli.common import add_settings
from conformance.loading import expand, listed_names
from conformance.observers import USUAL
from conformance.running.bench import Bench
from conformance.running.options import Options
from conformance.running.worker import preload
from conformance.settings import read_settings
from reference_impl.errors import BadInput
from reference_impl.registry import OPS
from reports.wording import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="T", help="show only these")
    add_settings(parser, ["import"])


def execute(args: argparse.Namespace) -> int:
    names = expand(args.names) or listed_names()
    options = Options(imports=tuple(read_settings(vars(args)).values.get("import", ())))
    preload(names)
    for name in names:
        try:
            lines = _describe(name, options)
        except BadInput as bad:
            if args.names:
                raise
            lines = [one_line(str(bad).removeprefix(f"target {name!r} "))]
        print(one_line(name), *lines, sep="\n    ", flush=True)
    return 0


def _describe(name: str, options: Options) -> list[str]:
    with Bench(name, options) as bench:
        profile = bench.profile
    seen = [aspect for aspect in USUAL if aspect not in profile.blank.unobserved]
    when = "at the function's boundary" if profile.whole else "after each step"
    ops = f"{len(profile.vocabulary.ops)} of {len(OPS)} ops"
    return [
        one_line(profile.blank.description),
        f"runs here; checks {ops} {when}: {', '.join(seen)}, errors",
    ]
