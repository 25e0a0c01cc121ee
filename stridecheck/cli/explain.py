"""Show what each step of some torch code does to a layout, and why a view is refused."""

import argparse
import os
import re
import sys

from reference_impl.errors import BadInput
from reference_impl.explain import explain
from reference_impl.text import MAX_FILE_BYTES, decode, read_text

EXAMPLE = "stridecheck explain 'torch.arange(6).view(2, 3).t().view(6)'"

# Code with a tensor in it has a call.
_PATH = re.compile(r"[^(\n]+")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"example: {EXAMPLE}"
    parser.add_argument(
        "source",
        nargs="?",
        metavar="SOURCE|FILE",
        help="a few lines of torch code, or a file of them; - or nothing reads standard input",
    )
    parser.add_argument("--html", metavar="FILE", help="also draw the explanation as a web page")


def execute(args: argparse.Namespace) -> int:
    source, origin = _read(args.source)
    explanation = explain(source, origin=origin)
    if args.html:
        from reports.explanation import write_explanation  # its templates are slow to import

        if (
            os.path.exists(args.html)
            and os.path.exists(origin)
            and os.path.samefile(args.html, origin)
        ):
            raise BadInput(f"--html {args.html} would overwrite the code that it explains")
        write_explanation(explanation, args.html)
    print(explanation)
    return 0


def _read(argument: str | None) -> tuple[str, str]:
    if argument is None and sys.stdin.isatty():
        raise BadInput(f"give some code, a file, or standard input, as in: {EXAMPLE}")
    if argument is None or argument == "-":
        return decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "<stdin>"), "<stdin>"
    if os.path.exists(argument) or _PATH.fullmatch(argument):
        return read_text(argument), argument
    return argument, "<source>"
