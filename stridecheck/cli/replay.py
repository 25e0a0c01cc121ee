"""`stridecheck replay`"""

import argparse
from collections.abc import Sequence
from contextlib import closing

from stridecheck.cli.console import say
from stridecheck.cli.options import add_settings
from stridecheck.conformance.harness.settings.schema import read_settings
from stridecheck.conformance.harness.triage.blame import written_up
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.programs.oracles.choice import EAGER, expect
from stridecheck.conformance.programs.spec import set_eager_apart, targets_in
from stridecheck.reference_impl.errors import Why
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.load import Case, load_case
from stridecheck.reference_impl.program.printer import Printer
from stridecheck.reports.terminal import Span, finding_text
from stridecheck.reports.verdict import Verdict, doubts, status_of
from stridecheck.reports.wording import counted, listed, one_line

_SETTINGS = ("target", "import", "timeout", "fail-on")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", nargs="+", metavar="CASE", help="a .json or .py case")
    add_settings(parser, _SETTINGS)


def execute(args: argparse.Namespace) -> int:
    settings = read_settings(vars(args), _SETTINGS)
    set_eager_apart(targets := targets_in(settings))  # reading a case may need eager
    cases = {path: load_case(path, EAGER) for path in args.cases}
    verdicts = set()
    for spec in targets:
        with closing(Pool(spec)) as pool:
            for path, case in cases.items():
                verdict, text = _replay_each(pool, case)
                say(Span(one_line(path, 4096), verdict), f": {text}")
                for note in case.notes:
                    say(f"  note: {one_line(note)}")
                verdicts.add(verdict)
    return status_of(verdicts, findings_fail=settings.fail_on != "never")


def _replay_each(pool: Pool[Program], case: Case) -> tuple[Verdict, str]:
    """The first shuffle that diverges, or else the first with the worst verdict."""
    outcomes = []
    for program in case.programs:
        outcomes.append(_replay(pool, program, case.ran_before))
        if outcomes[-1][0] is Verdict.DIVERGES:
            break
    return min(outcomes, key=lambda outcome: list(Verdict).index(outcome[0]))


def _replay(pool: Pool[Program], program: Program, after: Sequence[Program]) -> tuple[Verdict, str]:
    target = one_line(pool.spec.name) + " (deliberately wrong)" * pool.profile.run.demo
    tally, finding = pool.examine(program, after, fresh=True)
    ops = tally.by_op()
    if finding and finding.fails:
        return Verdict.DIVERGES, finding_text(target, written_up(pool, finding))
    if any(op.unspecified for op in ops.values()):
        step, why = expect(program, stepwise=False).trace.unspecified or (None, None)
        where = f"at `{step and one_line(Printer().statement(step))}`, {why}"
        if why and why.why is Why.NO_ANSWER:
            return Verdict.NOTHING_CHECKED, f"not checked on {target}: {where}"
        return Verdict.CONFORMS, f"unspecified: {where}"
    unchecked = [name for name, op in ops.items() if op.unsupported]
    unchecked = unchecked or [name for name, op in ops.items() if op.not_checked]
    if unchecked or not ops:
        what = (listed(unchecked) or "any step") + "".join(
            f" ({one_line(why)})" for _, why in tally.reasons
        )
        return Verdict.NOTHING_CHECKED, f"not checked on {target}: it did not run or promise {what}"
    if gaps := doubts(tally.recorded_in(pool.profile.run)):
        return Verdict.INCONCLUSIVE, f"not checked on {target}: {'; '.join(gaps)}"
    if finding:
        return Verdict.CONFORMS, finding_text(target, *pool.write_up([finding]))
    unread = [f"the {aspect} of {counted(n, 'tensor')}" for aspect, n in tally.unread.items()]
    unobserved = [*pool.profile.run.unobserved, *unread, *sorted(map(str, tally.gaps))]
    unseen = f"; not checked: {', '.join(unobserved)}" if unobserved else ""
    steps = sum(op.compared for op in ops.values())
    raised = sum(op.raised for op in ops.values())
    refused = f", {raised} refused by both sides" if raised else ""
    return Verdict.CONFORMS, f"conforms on {target} ({steps} steps compared{refused}{unseen})"
