"""Replay one program on a target, and say what came of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from stridecheck.conformance.harness.findings import Finding
from stridecheck.conformance.harness.triage.blame import written_up
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.programs.modes.programs import checker_of
from stridecheck.conformance.programs.oracles.choice import expect
from stridecheck.conformance.programs.oracles.freedoms import first_free
from stridecheck.reference_impl.errors import Why
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.load import Case
from stridecheck.reference_impl.program.printer import Printer
from stridecheck.reports.terminal import finding_text
from stridecheck.reports.verdict import Verdict, doubts
from stridecheck.reports.wording import counted, listed, one_line


class Outcome(NamedTuple):
    verdict: Verdict
    text: str
    notes: Sequence[str] = ()


def replay_case(pool: Pool[Program], case: Case) -> Outcome:
    """The first shuffle that diverges, or else the first with the worst verdict."""
    if case.compiles and not checker_of(pool.profile).whole:
        why = "it calls torch.compile; add --run, or a --target that compiles"
        return Outcome(Verdict.NOTHING_CHECKED, f"not checked on {_label(pool)}: {why}")
    outcomes, notes = [], ["fixed numbers stand for its random ones"] * (len(case.programs) > 1)
    for program in case.programs:
        if not isinstance(found := examined(pool, program, case.ran_before), Outcome):
            return Outcome(Verdict.DIVERGES, finding_text(_label(pool), written_up(pool, found)))
        outcomes.append(found._replace(notes=notes))
    return min(outcomes, key=lambda outcome: list(Verdict).index(outcome.verdict))


def examined(
    pool: Pool[Program], program: Program, after: Sequence[Program] = ()
) -> Outcome | Finding[Program]:
    """A finding, if it has one that fails."""
    tally, finding = pool.examine(program, after, fresh=True)
    ops, target = tally.by_op(), _label(pool)
    if finding and finding.fails:
        return finding
    if any(op.unspecified for op in ops.values()):
        step, why = expect(program, stepwise=False).trace.unspecified or (None, None)
        where = f"at `{step and one_line(Printer().statement(step))}`, {why}"
        if why and why.why is Why.NO_ANSWER:
            return Outcome(Verdict.NOTHING_CHECKED, f"not checked on {target}: {where}")
        return Outcome(Verdict.CONFORMS, f"unspecified: {where}")
    unchecked = [name for name, op in ops.items() if op.unsupported]
    unchecked = unchecked or [name for name, op in ops.items() if op.not_checked]
    if unchecked or not ops:
        reasons = "".join(f" ({one_line(why)})" for _, why in tally.reasons)
        with pool.worker() as worker:
            cause = worker.call(None, _left_open, program)
        cause = cause or f"it did not run or promise {listed(unchecked) or 'any step'}{reasons}"
        return Outcome(Verdict.NOTHING_CHECKED, f"not checked on {target}: {cause}")
    if gaps := doubts(tally.recorded_in(pool.profile.run)):
        return Outcome(Verdict.INCONCLUSIVE, f"not checked on {target}: {'; '.join(gaps)}")
    if finding:
        return Outcome(Verdict.CONFORMS, finding_text(target, *pool.write_up([finding])))
    unread = [f"the {aspect} of {counted(n, 'tensor')}" for aspect, n in tally.unread.items()]
    unobserved = [*pool.profile.run.unobserved, *unread, *sorted(map(str, tally.gaps))]
    unseen = f"; not checked: {', '.join(unobserved)}" if unobserved else ""
    steps = sum(op.compared for op in ops.values())
    raised = sum(op.raised for op in ops.values())
    refused = f", {raised} refused by both sides" if raised else ""
    compared = f"{counted(steps, 'step')} compared{refused}{unseen}"
    return Outcome(Verdict.CONFORMS, f"conforms on {target} ({compared})")


def _label(pool: Pool[Program]) -> str:
    return one_line(pool.spec.name) + " (deliberately wrong)" * pool.profile.run.demo


def _left_open(subject: Any, program: Program) -> str:
    trace = subject.checker.prepare(program).trace
    for freedom in subject.target.freedoms:
        for call in trace.calls:
            for moment in call[first_free([freedom], trace, call) :][:1]:
                step = one_line(Printer().statement(moment.step))
                return f"it promises no result for the {freedom.replace('-', ' ')} of `{step}`"
    return ""
