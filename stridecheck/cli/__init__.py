"""The `stridecheck` command. Only the chosen command's module is imported."""

import argparse
import io
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn, TextIO

from stridecheck.conformance.harness.workers import stopping
from stridecheck.reference_impl.errors import BadInput

# For each command: what it does, and an example.
COMMANDS = {
    "check": (
        "execute a file, and check that layouts make no difference to the calls that it yields",
        "my_kernels.py",
    ),
    "run": ("search targets for divergences, and write a report", "--target fake --time 60"),
    "replay": ("check a saved case again; --run executes a bug report", "--run bug.py"),
    "explain": (
        "show what each step of some torch code does to the layout; --run executes a script",
        "'torch.arange(6).view(2, 3).t().view(6)'",
    ),
    "report": ("merge reports and render them again", "shard-1 shard-2 --out merged"),
    "exhaust": ("check every layout in a small scope, with every argument", "--scope full"),
    "targets": ("list the targets, and whether each can run here", "inductor device:cuda"),
    "ops": ("list the ops, and PyTorch's aliasing ops that they model", ""),
}
_STATUSES = "exit status: 0 conforms, 1 diverges, 2 could not run"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message} (see `{self.prog} --help`)")


@stopping.handled_by(signal.default_int_handler)
def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a user's text may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # What follows a script's name is its own, even `--` or a prefix of one of our options.
        ours = argv.index("--run") + 2 if argv[:1] == ["explain"] and "--run" in argv else len(argv)
        args = _parser(argv).parse_args(argv[:ours])
        args.rest = argv[ours:]
        args.command = shlex.join(["stridecheck", *argv])
        status: int = args.execute(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        _discard(sys.stdout)
    except (BadInput, OSError) as error:
        _complain(f"stridecheck: {error}")
    except KeyboardInterrupt:
        _complain("stridecheck: interrupted")
    except MemoryError:
        _complain("stridecheck: ran out of memory")
    except Exception:  # status 1 must always mean a finding
        import traceback

        _complain(
            f"{traceback.format_exc()}stridecheck: this is a bug in stridecheck; please report it"
        )
    return 2


def _complain(message: str) -> None:
    try:
        print(message, file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Or Python would fail to flush it at exit, and change the status."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _parser(argv: list[str]) -> argparse.ArgumentParser:
    plain = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        prog="stridecheck",
        description="A differential conformance suite for PyTorch's strided tensors.",
        epilog=f"example: stridecheck run --target functionalize\n\n{_STATUSES}",
        formatter_class=plain,
    )
    parser.add_argument("--version", action="version", version=_version(argv))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (purpose, example) in COMMANDS.items():
        epilog = f"example: stridecheck {name} {example}\n\n{_STATUSES}"
        command = commands.add_parser(
            name, help=purpose, description=purpose, epilog=epilog, formatter_class=plain
        )
        if argv[:1] == [name]:
            module = import_module(f"{__name__}.{name}")
            module.configure(command)
            command.set_defaults(execute=module.execute)
    return parser


def _version(argv: list[str]) -> str:
    if argv[:1] and argv[0] in COMMANDS:
        return ""  # not asked for, and slow to look up
    from importlib.metadata import version

    return f"stridecheck {version('stridecheck')}"
