"""Check one call in the caller's own process, for use inside their tests."""

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import chain, takewhile
from time import monotonic
from typing import Any, cast

from stridecheck.conformance.calls.judging.faults import IN_EVERY_LAYOUT
from stridecheck.conformance.calls.judging.summary import summed_up
from stridecheck.conformance.calls.judging.twins import FailsAsGiven, Twins, WrongAsGiven
from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.family import call_of, values_at
from stridecheck.conformance.calls.sizing import Sizing
from stridecheck.conformance.calls.subject import CallSubject
from stridecheck.conformance.calls.writeup.finding import Origin, write_up_call
from stridecheck.conformance.harness.clock import Progress
from stridecheck.conformance.harness.findings import Divergence, Failure, Finding
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.interface import Unusable
from stridecheck.conformance.harness.reduction import Goal
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.workers import jobs
from stridecheck.conformance.targets.builtin import eager
from stridecheck.conformance.targets.loading import Loaded
from stridecheck.conformance.torch_internals.dynamo import forgetting_graphs
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports import record
from stridecheck.reports.gaps import Gap, NotChecked, Reason
from stridecheck.reports.merge import gather
from stridecheck.reports.terminal import finding_text
from stridecheck.reports.wording import by_reason, counted, one_line
from stridecheck.strategies.calls.plan import sparing
from stridecheck.strategies.calls.trial import CallKey, Trial

_LOST = (
    "This process's CUDA context is lost, so all its later CUDA calls will fail. "
    "`stridecheck check` runs the calls in workers, reduces such a finding, and goes on."
)


@dataclass(frozen=True)
class Checked:
    """What a pass of `check_layouts` speaks for."""

    varied: tuple[str, ...]  # the tensors that were laid out
    compared: int  # the layouts whose results were compared
    refused: Mapping[str, int]  # how many layouts were turned down with each message
    not_checked: tuple[str, ...]  # all else that was left out, in words
    sizes: tuple[Mapping[str, Any], ...] = ()  # that were tried, if args is a function of them
    gaps: tuple[Gap, ...] = field(default=(), repr=False, compare=False)  # `not_checked`, as data

    def __str__(self) -> str:
        lines = [f"{counted(self.compared, 'layout')} of {', '.join(self.varied)} compared"]
        lines += [f"refused, {counted(n, 'time')}: {why}" for why, n in self.refused.items()]
        lines += [f"not checked: {note}" for note in by_reason(self.gaps, str)]
        return "\n".join(map(one_line, lines))


def check_layouts(
    fn: Callable[..., Any],
    args: Sequence[Any] | Callable[..., Sequence[Any]],
    kwargs: Mapping[str, Any] | None = None,
    *,
    reference: Callable[..., Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    skip_args: Sequence[str | int] = (),
    skip_layouts: Sequence[str] = (),
    extra_layouts: Sequence[str] = (),
    scratch: Sequence[str | int] | None = None,
    gradients: bool = True,
    bounds: bool = True,
    seed: int | None = None,
    examples: int | None = None,
) -> Checked:
    """Raise AssertionError if `fn(*args, **kwargs)` depends on how its tensors lie in memory.

    Results, writes, the memory around each argument and gradients are compared with those of the
    same call on packed copies. Your tensors, arrays, modules, optimizers and random state are left
    as they were.

    Args:
        args: a tuple, or a function from sizes to one. A default lists a parameter's values.
        reference: a function of the same arguments, with which the packed call must agree.
        rtol, atol: in place of a tolerance that is measured from the function's own rounding.
        skip_args: the arguments to leave as they are, by name or position.
        skip_layouts: any of permuted, gapped, padded, offset, expanded, overlapping, size_one,
            conjugate, far and shared.
        extra_layouts: "negative", to try that bit on real tensors too, and "huge", for one
            contiguous size past 2^31 elements.
        scratch: the arguments and results that may hold anything after the call.
        gradients: whether to check the backward pass too.
        bounds: whether a read or a write outside a tensor is a finding.
        seed: for the sizes and the combinations of layouts that are drawn.
        examples: how many of those combinations; by default 8 for four dimensions, and else none.

    A call that cannot be checked raises ValueError, and one that fails on `args` its own error.

    >>> import torch
    >>> from stridecheck import check_layouts
    >>> check_layouts(torch.softmax, (torch.randn(4, 8, requires_grad=True), 1)).varied
    ('args[0]', 'incoming_grad')
    >>> check_layouts(lambda x: x.view(-1), (torch.randn(4, 8),))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: raises on <lambda>: ...
        x = x.t().contiguous().t()
    ...
    """
    __tracebackhide__ = True
    options: dict[str, Any] = {"reference": reference, "rtol": rtol, "atol": atol, "seed": seed}
    options |= {"skip_args": skip_args, "skip_layouts": skip_layouts, "scratch": scratch}
    options |= {"extra_layouts": extra_layouts, "examples": examples}
    options |= {"gradients": gradients, "bounds": bounds}
    with forgetting_graphs(), closing(_OneCall()) as subject:
        key, tally = subject.take(fn, args, kwargs, options), Tally()
        sizing, findings = Sizing(key, 0), []
        for call in sizing:
            trials = sizing.trials(call, survey := subject.survey(call, 0))
            with warnings.catch_warnings(action="ignore"):  # the twin gave those of the user's call
                if findings := subject.search(trials, sizing.apart, tally):
                    break
            if subject.is_spent:
                why = Reason.LOST_TO_VALUES(subject.fault) if subject.fault else survey.obstacle
                raise ValueError(f"{key.op} cannot be checked: {why}\n\n{_LOST}")
        written = gather(map(subject.write_up, findings))
    if findings:
        texts = [finding_text(key.op, each) for each in written]
        raise AssertionError("\n\n".join(texts + [_LOST] * subject.is_spent))
    outline, gaps, obstacle, _ = sizing.summed_up()
    if obstacle or not outline:
        raise ValueError(f"{key.op} cannot be checked: {obstacle}")
    gaps += (*summed_up(tally.facts), *sorted(tally.gaps, key=str))
    if too_little := [str(gap) for gap in gaps if gap.scope == "required"]:
        raise ValueError(
            f"{key.op} cannot be checked, as this was left out: {'; '.join(too_little)}"
        )
    return Checked(
        tuple(outline.slots),
        tally.by_op()[key.op].checked,
        {why: times for (_, why), times in tally.reasons.most_common()},
        tuple(dict.fromkeys(map(str, gaps))),
        tuple(values_at(args, sizes) for sizes in sizing.tried if callable(args)),
        gaps,
    )


class _OneCall(CallSubject):
    has_guard_pages = False

    def __init__(self) -> None:
        super().__init__(Loaded("", eager.target, eager, (), ()), Origin(""), Heartbeat())
        self._progress, self._tried = Progress(), 0
        self._wrong: WrongAsGiven | None = None
        self._expressions: dict[CallKey, str] = {}

    def twins(self, key: CallKey) -> Twins:
        """What has cost the device cannot be run again."""
        try:
            if self._wrong and self.is_spent:
                raise self._wrong
            return super().twins(key)
        except WrongAsGiven as wrong:
            self._wrong = wrong
            raise

    def run_one(self, trial: Trial, tally: Tally) -> Divergence | None:
        if self._progress.is_due():
            seconds, done = monotonic() - self._progress.started, counted(self._tried, "layout")
            print(f"stridecheck: {one_line(trial.op)}: {seconds:.0f} s, {done}", file=sys.stderr)
        self._tried += 1
        return super().run_one(trial, tally)

    def take(self, *call: Any) -> CallKey:
        """It raises no AssertionError, since that must always mean a finding."""
        __tracebackhide__ = True
        try:
            self._call = call_of(*call)
            key = self._call.key()
            with suppress(NotChecked, WrongAsGiven):  # its survey will say so
                if not key.listed:
                    self.twins(key)
            return key
        except BadInput as bad:
            raise ValueError(str(bad)) from None
        except FailsAsGiven as failure:
            said, error = str(failure), failure.error
        said += f". {_LOST}" * self.is_spent
        if isinstance(error, AssertionError | SystemExit):
            raise ValueError(f"{said}: {error!r}") from error
        error.add_note(f"stridecheck: {said}")
        raise error

    def fetch(self, key: CallKey) -> Call | None:
        if call := self._call.at(key.sizes):
            self._expressions[key] = call.expression  # a lost device could not make it again
        return call

    def write_up(self, finding: Finding[Trial]) -> record.Finding:
        expression = self._expressions.get(finding.example.call, "")
        return write_up_call(self.checker.origin, finding, "", expression)

    def search(
        self, trials: Sequence[Trial], apart: Iterator[Trial], tally: Tally
    ) -> list[Finding[Trial]]:
        """A tensor is spared after its first finding: a worse layout might kill the process."""
        findings, blamed = dict[object, Finding[Trial]](), set[str]()
        for trial in sparing(chain(trials, takewhile(lambda _: findings, apart)), blamed):
            if self.fault or (self.is_spent and findings):
                break
            if divergence := self.run_one(trial, tally):
                finding = self._reduced(Failure(trial, divergence))
                findings.setdefault(finding.cause if trial.call.sizes else finding.example, finding)
                if not finding.example.blamed and divergence.aspect not in IN_EVERY_LAYOUT:
                    break
                blamed.update(name for name, _ in finding.example.layouts)
        return [*findings.values()]

    def _reduced(self, failure: Failure[Trial]) -> Finding[Trial]:
        """If the device outlasts that. It may be lost to a part of the trial."""
        trial = (self.fault and self.fault.trial) or failure.example
        with suppress(Unusable):
            if not self.is_spent:
                return cast(Finding[Trial], jobs.reduce(self, failure, Goal()))
        return self.checker.finding(trial, failure.divergence, self.held_to)
