"""Show what each step of some torch code does to a layout, and why a view is refused."""

import argparse
import os
import re
import shlex
import sys

from stridecheck.reference_impl.errors import BadInput, NotPython
from stridecheck.reference_impl.explain import explain
from stridecheck.reference_impl.text import MAX_FILE_BYTES, decode, read_text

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
    parser.add_argument(
        "--run",
        nargs=argparse.REMAINDER,
        help="SCRIPT [ARGUMENT...]: execute it as python would, and name the line that caused each "
        "refused view and hidden copy. All that follows SCRIPT is the script's",
    )


def execute(args: argparse.Namespace) -> int:
    if args.run is not None:
        return _run(args)
    source, origin = _read(args.source)
    _refuse_to_overwrite(args.html, origin)
    try:
        explanation = explain(source, origin=origin)
    except NotPython:
        raise
    except BadInput as unread:
        script = shlex.quote(origin) if os.path.isfile(origin) else "SCRIPT"
        advice = f"To follow the code on real torch, use `stridecheck explain --run {script}`"
        raise BadInput(f"{unread}. {advice}") from None
    if args.html:
        from stridecheck.reports.explanation import (
            write_explanation,  # its templates are slow to import
        )

        write_explanation(explanation, args.html)
    print(explanation)
    return 0


def _run(args: argparse.Namespace) -> int:
    if args.source is not None or not args.run or args.run[0].startswith("-"):
        raise BadInput(
            "--run comes last, and takes a script: explain [--html FILE] --run SCRIPT ..."
        )
    script, *arguments = args.run + args.rest
    if not os.path.isfile(script):
        raise BadInput(f"{script}: {'not a file' if os.path.exists(script) else 'no such file'}")
    _refuse_to_overwrite(args.html, script)
    if args.html and os.path.isdir(args.html):  # said now, and not after a long run
        raise BadInput(f"cannot write {args.html}: it is a folder")
    if "--html" in arguments and not args.html:
        print(
            "stridecheck: --html goes to the script; for a page, put it before --run",
            file=sys.stderr,
        )
    from stridecheck.cli.explain_run import explain_run  # it imports torch

    return explain_run(script, arguments, args.html)


def _refuse_to_overwrite(html: str | None, code: str) -> None:
    if html and os.path.exists(html) and os.path.exists(code) and os.path.samefile(html, code):
        raise BadInput(f"--html {html} would overwrite the code that it explains")


def _read(argument: str | None) -> tuple[str, str]:
    if argument is None and sys.stdin.isatty():
        raise BadInput(f"give some code, a file, or standard input, as in: {EXAMPLE}")
    if argument is None or argument == "-":
        return decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "<stdin>"), "<stdin>"
    if os.path.exists(argument) or _PATH.fullmatch(argument):
        return read_text(argument), argument
    return argument, "<source>"
