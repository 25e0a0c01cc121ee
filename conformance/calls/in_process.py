"""Check one call in the caller's own process, for use inside their tests."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from stridecheck.conformance.calls.checker import Calls, Planned
from stridecheck.conformance.calls.judging.comparison import check_trial
from stridecheck.conformance.calls.judging.survey import notes_on, outline_of, why_unchecked
from stridecheck.conformance.calls.judging.twins import FailsAsGiven, Twins
from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.compiled import forgetting_graphs
from stridecheck.conformance.calls.writeup.finding import write_up_call
from stridecheck.conformance.harness.findings import Divergence, Failure
from stridecheck.conformance.harness.reduction import Goal
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.reduce.trials import TrialReducer
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.terminal import finding_text
from stridecheck.reports.wording import counted, one_line
from stridecheck.strategies.calls.trial import Trial


@dataclass(frozen=True)
class Checked:
    """What a pass of `check_layouts` speaks for."""

    varied: tuple[str, ...]  # the tensors that were laid out
    compared: int  # the layouts whose results were compared
    refused: Mapping[str, int]  # how many layouts were turned down with each message
    not_checked: tuple[str, ...]  # all else that was left out, in words

    def __str__(self) -> str:
        lines = [f"{counted(self.compared, 'layout')} of {', '.join(self.varied)} compared"]
        lines += [f"refused, {counted(n, 'time')}: {why}" for why, n in self.refused.items()]
        lines += [f"not checked: {note}" for note in self.not_checked]
        return "\n".join(map(one_line, lines))


def check_layouts(
    fn: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    skip_args: Sequence[str | int] = (),
    skip_layouts: Sequence[str] = (),
    scratch: Sequence[str | int] | None = None,
    gradients: bool = True,
    seed: int | None = None,
    examples: int | None = None,
) -> Checked:
    """Raise AssertionError if `fn(*args, **kwargs)` depends on how its tensors lie in memory.

    Results, writes, the memory around each argument and gradients are compared with those of the
    same call on packed copies. Your tensors, arrays, modules, optimizers and random state are left
    as they were.

    Args:
        rtol, atol: in place of a tolerance that is measured from the function's own rounding.
        skip_args: the arguments to leave as they are, by name or position.
        skip_layouts: any of permuted, gapped, padded, offset, expanded, size_one, conjugate,
            negative and far.
        scratch: the arguments that `fn` may overwrite with anything. By default, those that
            require a gradient, and "incoming_grad".
        gradients: whether to check the backward pass too.
        seed, examples: for the combinations that are drawn after the named ones; 0 and 20.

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
    options = {"rtol": rtol, "atol": atol, "skip_args": skip_args, "skip_layouts": skip_layouts}
    options |= {"scratch": scratch, "gradients": gradients, "seed": seed, "examples": examples}
    with forgetting_graphs(), closing(_twins_of(fn, args, kwargs, options)) as twins:
        name, tally = twins.call.name, Tally()
        outline = outline_of(twins, twins.call.key(), seed=0)
        if why := why_unchecked(twins, outline):
            raise ValueError(f"{name} cannot be checked: {why}")
        with warnings.catch_warnings(action="ignore"):  # the twin gave those of the user's call
            findings = _search(twins, outline.trials(), tally)
    if findings:
        texts = (finding_text(name, write_up_call("", finding)) for finding in findings)
        raise AssertionError("\n\n".join(texts))
    notes = [*notes_on(twins, outline), *sorted(tally.notes)]
    return Checked(
        tuple(outline.slots),
        tally.by_op()[name].checked,
        {why.removeprefix(f"{name}: "): n for why, n in tally.reasons.most_common()},
        tuple(dict.fromkeys(note.removeprefix(f"{name}: ") for note in notes)),
    )


def _twins_of(*call: Any) -> Twins:
    """It raises no AssertionError, since that must always mean a finding."""
    __tracebackhide__ = True
    try:
        return Twins(Call(*call))
    except BadInput as bad:
        raise ValueError(str(bad)) from None
    except FailsAsGiven as failure:
        said, error = str(failure), failure.error
    if isinstance(error, AssertionError | SystemExit):
        raise ValueError(f"{said}: {error!r}") from error
    error.add_note(f"stridecheck: {said}")
    raise error


def _search(twins: Twins, trials: Sequence[Trial], tally: Tally) -> list[Finding]:
    """An argument is left alone after its first finding: a worse layout might kill the process."""
    mode, findings, blamed = Calls(), list[Finding](), set[str]()

    def check(cases: Sequence[Planned]) -> list[Divergence | None]:
        return [check_trial(twins, case.program, Tally()) for case in cases]

    for trial in trials:
        spared = not blamed.isdisjoint(name for name, _ in trial.layouts)
        if not spared and (divergence := check_trial(twins, trial, tally)):
            reducer = TrialReducer(check, Goal(), mode, coarse=False)
            reduced, cause = reducer.reduce(Failure(trial, divergence))
            findings.append(Finding(cause, *reduced))
            if not reduced.program.layouts:
                break
            blamed.update(name for name, _ in reduced.program.layouts)
    return findings
