"""`stridecheck check`"""

import argparse
from dataclasses import replace
from pathlib import Path

import msgspec

from stridecheck.cli.check_recorded import check_recorded
from stridecheck.cli.console import say
from stridecheck.cli.options import add_settings, add_update_baseline
from stridecheck.cli.searching import seeded_search
from stridecheck.conformance.harness.settings.options import Options
from stridecheck.conformance.harness.settings.project_file import report_folder
from stridecheck.conformance.harness.settings.schema import SETTINGS, Settings, read_settings
from stridecheck.conformance.harness.triage.confirm import attributed
from stridecheck.conformance.harness.workers.fork_server import fork_server
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.output import withdraw_pass
from stridecheck.reports.terminal import Span, finding_text
from stridecheck.reports.verdict import Verdict, status_of
from stridecheck.reports.wording import one_line
from stridecheck.strategies.calls.choice import (
    DEFAULT_SAMPLES,
    TORCH,
    CallChoice,
    samples_on,
    target_in,
)
from stridecheck.strategies.calls.plan import DEFAULT_EXAMPLES, MOST_EXAMPLES
from stridecheck.strategies.calls.stored import CallCase

_SETTINGS = [name for name in SETTINGS if name != "examples"]
# In pyproject.toml these are about programs, so only the command line counts.
_OWN_MEANINGS = {
    "time": "how long to spend on each file; what the named layouts leave goes to drawn ones",
    "ops": "check only these functions",
    "skip-ops": "leave these functions out",
    "target": "for `torch`: eager, device:NAME or a compiler",
    "dtypes": "for `torch`: the samples' dtypes; by default float32, and a little complex64",
}
_PURPOSES = _OWN_MEANINGS | {"timeout": "how long one call may take, with its backward pass (60)"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE.py|MODULE|torch",
        help="is executed; its calls() yields (fn, args[, kwargs[, options]]). "
        "`torch` stands for PyTorch's own op samples",
    )
    add_settings(parser, _SETTINGS, _PURPOSES)
    parser.add_argument(
        "--examples",
        type=int,
        metavar="N",
        help=f"drawn layouts for each call, after the named ones ({DEFAULT_EXAMPLES}; `torch`: 0)",
    )
    parser.add_argument(
        "--samples",
        type=int,
        metavar="N",
        help=f"for `torch`: how many samples each op gets ({DEFAULT_SAMPLES})",
    )
    add_update_baseline(parser)
    parser.add_argument(
        "--only", metavar="CASE", help="replay one finding, from its case file or its text"
    )
    for internal in ("--recordings", "--started-as"):  # between pytest and its checks
        parser.add_argument(internal, help=argparse.SUPPRESS)
    parser.set_defaults(read=_read)


def _read(args: argparse.Namespace) -> tuple[Settings, Options]:
    if args.only is None:
        withdraw_pass(report_folder(args.out))
    settings = read_settings(vars(args), _SETTINGS, unsaved=_OWN_MEANINGS)
    if not 0 <= (args.examples or 0) <= MOST_EXAMPLES:
        raise BadInput(f"--examples must be a whole number from 0 to {MOST_EXAMPLES:,}")
    if args.samples is not None and args.samples < 1:
        raise BadInput("--samples must be a whole number from 1")
    general = msgspec.structs.replace(settings, ops=None, skip_ops=())
    options = general.options(args.update_baseline)
    dtypes = tuple(dtype.name for dtype in options.vocabulary.dtypes) if settings.dtypes else None
    samples = args.samples or DEFAULT_SAMPLES
    choice = CallChoice(settings.ops, settings.skip_ops, args.examples, dtypes, samples)
    return settings, replace(options, calls=choice)


def execute(args: argparse.Namespace) -> int:
    settings, options = _read(args)
    if args.recordings:
        return check_recorded(args, settings, options)
    if TORCH not in args.files and (settings.target or settings.dtypes or args.samples):
        raise BadInput("--target, --dtypes and --samples are for `stridecheck check torch`")
    on_targets = [samples_on(target) for target in settings.targets]
    every = (
        n for file in args.files for n in (on_targets if file == TORCH else [_usual_name(file)])
    )
    names = list(dict.fromkeys(every))
    if args.only is None:
        return seeded_search(names, settings, options, args.command)
    if len(names) > 1 or options.updating:
        raise BadInput("--only takes one file or target, and updates no baseline")
    verdict, text = _replay(CallCase.read(names[0], args.only), options)
    say(Span(one_line(names[0], 4096), verdict), f": {text}")
    return status_of([verdict], findings_fail=options.fail_on != "never")


def _usual_name(name: str) -> str:
    """However a file's path is typed, a baseline must know it again."""
    if target_in(name):
        return name
    if not name.endswith(".py"):
        if "/" in name:
            raise BadInput(f"{name}: not a Python file or a module's name")
        return name
    path, here = Path(name).resolve(), Path.cwd().resolve()
    return (path.relative_to(here) if path.is_relative_to(here) else Path(name)).as_posix()


def _replay(case: CallCase, options: Options) -> tuple[Verdict, str]:
    fork_server([case.home], calls=True)
    with Pool(options.spec(case.home)) as pool:
        tally, finding = pool.examine(case.trial, case.ran_before)
        if finding:
            verdict = Verdict.DIVERGES if finding.fails else Verdict.CONFORMS
            return verdict, finding_text(case.home, *pool.write_up([attributed(pool, finding)]))
    if not tally.programs:
        return Verdict.NOTHING_CHECKED, f"not checked: {one_line('; '.join(sorted(tally.notes)))}"
    refusals = "".join(f"; the layout is refused by {one_line(why)}" for why in tally.reasons)
    return Verdict.CONFORMS, f"conforms{refusals}"
