"""`stridecheck check`"""

import argparse
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from stridecheck.cli.check_recorded import check_recorded
from stridecheck.cli.console import say
from stridecheck.cli.options import add_settings, add_update_baseline
from stridecheck.cli.searching import search_and_report
from stridecheck.conformance.calls.files.spec import FileSpec
from stridecheck.conformance.calls.judging.summary import summed_up
from stridecheck.conformance.calls.recording.spec import (
    DEFAULT_CALL_SECONDS,
    DEFAULT_SECONDS,
    RecordedSpec,
)
from stridecheck.conformance.calls.recording.spool import DEFAULT_MIB
from stridecheck.conformance.calls.running.options import read_options
from stridecheck.conformance.calls.samples.spec import DEFAULT_SAMPLES, TORCH, SampleSpec
from stridecheck.conformance.calls.spec import CallSpec
from stridecheck.conformance.harness.settings.project_file import report_folder
from stridecheck.conformance.harness.settings.schema import (
    SETTINGS,
    commas,
    given_values,
    settings_from,
)
from stridecheck.conformance.harness.triage.blame import written_up
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.targets.loading import EAGER_TARGET, expand
from stridecheck.keyword_flags import LISTS, SWITCHES
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.output import withdraw_pass
from stridecheck.reports.terminal import Span, finding_text
from stridecheck.reports.verdict import Verdict, status_of
from stridecheck.reports.wording import one_line
from stridecheck.strategies.calls.plan import MOST_EXAMPLES
from stridecheck.strategies.calls.stored import CallCase
from stridecheck.strategies.selection import choose_vocabulary

_SETTINGS = [name for name in SETTINGS if name != "examples"]
# In pyproject.toml these are about programs, so only the command line counts.
_OWN_MEANINGS = {
    "time": "how long to spend on each file; what the named layouts leave goes to drawn ones",
    "ops": "check only these functions",
    "skip-ops": "leave these functions out",
    "target": "for `torch`: eager, device:NAME or a compiler",
    "dtypes": "for `torch`: the samples' dtypes; by default float32, and a little complex64",
}
# These are pytest's.
_LIMITS = ("--call-size", int, DEFAULT_MIB), ("--call-time", float, DEFAULT_CALL_SECONDS)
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
        help="drawn layouts for each call, after the named ones",
    )
    for name, purpose in LISTS.items():
        parser.add_argument(f"--{name}", action="append", default=[], metavar="a,b", help=purpose)
    for name, purpose in SWITCHES.items():
        parser.add_argument(f"--{name}", action="store_true", help=purpose)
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
    for limit, kind, default in _LIMITS:
        parser.add_argument(limit, type=kind, default=default, help=argparse.SUPPRESS)
    parser.set_defaults(specs=_specs)


def _specs(args: argparse.Namespace) -> Sequence[CallSpec]:
    if args.only is None:
        withdraw_pass(report_folder(args.out))
    values = given_values(vars(args), _SETTINGS, unsaved=_OWN_MEANINGS)
    if not 0 <= (args.examples or 0) <= MOST_EXAMPLES:
        raise BadInput(f"--examples must be a whole number from 0 to {MOST_EXAMPLES:,}")
    if args.samples is not None and args.samples < 1:
        raise BadInput("--samples must be a whole number from 1")
    keys = [name.replace("-", "_") for name in LISTS]
    given = {key: [*filter(None, commas(",".join(vars(args)[key])))] for key in keys}
    options = read_options(given | {"examples": args.examples, "bounds": not args.no_bounds})
    triton = {"triton_on_cpu": args.triton_on_cpu}
    if args.recordings is not None:  # the same layouts are drawn in every run, unless it has a seed
        settings = settings_from({"seed": 0} | values | {"time": None, "shard": None})
        if not (args.call_size > 0 and args.call_time > 0):
            raise BadInput(f"--call-{'time' if args.call_size > 0 else 'size'} must be above 0")
        where = args.recordings, values.get("time", DEFAULT_SECONDS), args.call_time, args.call_size
        return [RecordedSpec(name, settings, options, *where, **triton) for name in args.files]
    settings = settings_from(values)
    if TORCH not in args.files and (settings.target or settings.dtypes or args.samples):
        raise BadInput("--target, --dtypes and --samples are for `stridecheck check torch`")
    choose_vocabulary(dtypes=settings.dtypes)  # to refuse a wrong name
    more = {"options": options, "samples": args.samples or DEFAULT_SAMPLES}
    samples = [
        SampleSpec.on(t, settings, **more) for t in expand(settings.target or [EAGER_TARGET])
    ]
    specs: list[CallSpec] = []
    for file in args.files:
        specs += (
            samples if file == TORCH else [FileSpec(_usual_name(file), settings, options, **triton)]
        )
    return list(dict.fromkeys(specs))


def execute(args: argparse.Namespace) -> int:
    specs = _specs(args)
    if args.recordings:
        return check_recorded(specs, args)
    if args.only is None:
        return search_and_report(specs, args)
    if len(specs) > 1 or args.update_baseline:
        raise BadInput("--only takes one file or target, and updates no baseline")
    verdict, text = _replay(specs[0], CallCase.read(specs[0].name, args.only))
    say(Span(one_line(specs[0].name, 4096), verdict), f": {text}")
    return status_of([verdict], findings_fail=specs[0].settings.fail_on != "never")


def _usual_name(name: str) -> str:
    """However a file's path is typed, a baseline must know it again."""
    if not name.endswith(".py"):
        if "/" in name:
            raise BadInput(f"{name}: not a Python file or a module's name")
        return name
    path, here = Path(name).resolve(), Path.cwd().resolve()
    return (path.relative_to(here) if path.is_relative_to(here) else Path(name)).as_posix()


def _replay(spec: CallSpec, case: CallCase) -> tuple[Verdict, str]:
    with closing(Pool(spec)) as pool:
        tally, finding = pool.examine(case.trial, case.ran_before)
        if finding:
            verdict = Verdict.DIVERGES if finding.fails else Verdict.CONFORMS
            return verdict, finding_text(spec.name, written_up(pool, finding))
    if not tally.examples:
        why = "; ".join(
            sorted(f"{gap.op}: {gap}" for gap in (*tally.gaps, *summed_up(tally.facts)))
        )
        return Verdict.NOTHING_CHECKED, f"not checked: {one_line(why)}"
    refusals = (f"; the layout is refused by {one_line(': '.join(why))}" for why in tally.reasons)
    return Verdict.CONFORMS, f"conforms{''.join(refusals)}"
