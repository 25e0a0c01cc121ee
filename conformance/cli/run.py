"""`stridecheck run`"""

import argparse

from conformance.cli.common import add_settings, exit_status, finish
from conformance.cli.progress import Progress
from conformance.running.session import run
from conformance.settings import DEFAULT_OUT, SETTINGS, read_settings
from reports import output


def configure(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, SETTINGS)
    parser.add_argument(
        "--update-baseline",
        action="store_true",
        help="add the new findings to --baseline FILE, and drop its fixed ones",
    )


def execute(args: argparse.Namespace) -> int:
    settings = read_settings(vars(args))
    options = settings.options(args.update_baseline)
    out = settings.values.get("out", DEFAULT_OUT)
    output.prepare(out)
    print(f"seed {options.seed}", flush=True)
    progress = Progress()
    report = run(settings.targets, options, watch=progress)
    progress.clear()
    finish(report, out, args)
    place = settings.values.get("baseline")
    if args.update_baseline and not report.partial:
        options.baseline.updated(report).save(str(place))
        print(f"Baseline: {place}")
    elif place:
        for name in settings.targets:
            if not options.baseline.entries_for(name):
                print(f"The baseline {place} has no entries for the target {name!r}.")
    status = exit_status(report, not args.update_baseline and options.fail_on != "never")
    for checked in report.targets:  # the steps that only built operands make no pass
        compared = {op for op, tally in checked.ops.items() if tally.compared}
        if compared and compared.isdisjoint(options.vocabulary.ops):
            print(f"None of the ops that were asked for was compared on {checked.name}.")
            status = status or 2
    return status
