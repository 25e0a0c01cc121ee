"""What every rendering says, as plain text, so that they all say the same."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from stridecheck.reference_impl.registry import OPS
from stridecheck.reports.gaps import Gap, Reason
from stridecheck.reports.record import STATUSES, Finding, OpTally, Report, TargetRun

SIGNATURE = "<!-- Written by stridecheck. -->"  # near the top of each rendering
DEMO = "deliberately wrong"
EAGER_PARTS = {"eager": "programs", "torch": "op samples"}  # two searches of one PyTorch

KIND_MEANINGS = {
    "crash": "the target's process died",
    "hang": "the target passed its time limit",
    "value": "an element differs",
    "shape": "the shape, dtype or number of results differs",
    "aliasing": "storage is shared differently",
    "stride": "a stride that addresses memory, the offset or contiguity differs",
    "raises": "only one side raised",
    "error-type": "both sides raised, with different classes",
    "cosmetic": "strides or an offset that address no memory differ",
}
ORACLE_MEANINGS = {
    "reference": "stridecheck's reference model of eager CPU PyTorch",
    "eager": "eager PyTorch on the CPU",
    "twin": "the same call on packed copies of its arguments",
    "their reference": "the reference that was given for the function",
    "bounds": "the extents of its tensors",
    "invariant": "what holds for every tensor, or for the same call on other layouts",
}
STATUS_MEANINGS = {
    "new": "not in a baseline, so it fails the run",
    "reference": "eager PyTorch disagrees with the reference too, so the target is not to blame",
    "eager too": "eager PyTorch on the CPU has this bug too, so the target may not be to blame",
    "unconfirmed": "it was seen, and the run ended before it could be tried in a fresh process",
    "not repeated": "it was seen, but does not repeat alone in a fresh process",
    "known": "in the baseline, so it does not fail the run",
    "inherited": "eager has this very bug, or the layer below has and --allow inherited was given",
    "tolerated": "of a kind that this target is not held to",
    "flaky": "it did not repeat in a fresh process, and does not fail the run",
}


class Terms(NamedTuple):
    """The words for what a run tried."""

    example: str  # what it tried many of
    part: str  # what a reduced example has a few of
    counted: str  # what each op's tally counts
    declined: str
    totals: tuple[str, str]  # the heads of a table of runs
    by_op: str  # the title of a table of tallies
    columns: dict[str, str]  # its heads, each with the field that it shows
    enough: int  # results compared, for a tick


_TALLIED = ("raised", "unread", "unspecified", "unsupported", "not checked")
PROGRAMS = Terms(
    *("program", "step", "steps", "unsupported", ("Programs", "Steps compared")),
    "Steps by op, and the first three columns by the operand's layout",
    {"compared": "checked"} | {head: head.replace(" ", "_") for head in _TALLIED},
    enough=20,
)
CALLS = Terms(
    *("layout", "argument", "layouts", "refused", ("Calls", "Layouts tried")),
    "Layouts by function, and by their kind",
    {"compared": "checked", "refused": "raised", "not checked": "not_checked"},
    enough=5,
)


_TELLING = {"values": "values", "strides": "strides", "storage": "storage identity"}

# Controls, line separators, direction overrides, surrogates, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """The text with its control characters, bar the newline, spelt as Python escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int = 300) -> str:
    return clip(printable(text).replace("\n", "\\n"), limit)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str], limit: int = 12) -> str:
    every = list(items)
    more = f" and {len(every) - limit:,} more" if len(every) > limit else ""
    return ", ".join(every[:limit]) + more


def versions(report: Report, run: TargetRun) -> str:
    """What tells a run from others of the same name. Empty if there are none."""
    namesakes = [other for other in report.targets if other.name == run.name]
    return ", ".join(
        f"{key} {value}"
        for key, value in run.versions.items()
        if any(other.environment.get(key) != value for other in namesakes)
    )


def label(report: Report, run: TargetRun, whole: bool = False) -> str:
    """`whole` names the eager PyTorch that the run is a part of."""
    part = EAGER_PARTS.get(run.name) if {*EAGER_PARTS} <= {r.name for r in report.targets} else ""
    remarks = ", ".join(
        filter(None, ("" if whole else part, versions(report, run), DEMO * run.demo))
    )
    return one_line("eager" if part else run.name) + (f" ({one_line(remarks)})" if remarks else "")


def finding_counts(run: TargetRun) -> str:
    counts = Counter(finding.status for finding in run.findings)
    return ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if counts[status])


def terms(run: TargetRun) -> Terms:
    return PROGRAMS if run.calls is None else CALLS


def unchecked(run: TargetRun) -> list[str]:
    return sorted(map(_line, run.unchecked))


def left_out(run: TargetRun) -> list[str]:
    """The calls that tests made, by reason. The facts after a colon are in the notes."""
    groups: dict[tuple[str, str], set[str]] = {}
    others = []
    for gap in (gap for gap in run.gaps if gap.scope == "recording"):
        if gap.op and gap.reason is not Reason.WORDED:
            share = "some calls" if run.ops.get(gap.op, OpTally()).checked else "every call"
            why = gap.reason.value.partition(":")[0].format(*gap.facts)
            groups.setdefault((share, why), set()).add(gap.op)
        else:
            others.append(str(gap))
    lines = [
        f"{s} of {listed(sorted(ops), 6)}, as {why}" for (s, why), ops in sorted(groups.items())
    ]
    return lines + others


def notes(run: TargetRun) -> list[str]:
    def is_noted(gap: Gap) -> bool:
        in_full = gap.scope == "recording" and gap.op and gap.reason is not Reason.WORDED
        return bool(in_full) or gap.scope in ("part", "sample")

    return sorted({_line(gap) for gap in run.gaps if is_noted(gap)})


def _line(gap: Gap) -> str:
    who = "" if gap.reason is Reason.WORDED else gap.call or gap.op
    return f"{who}: " * bool(who) + "a sample, as " * (gap.scope == "sample") + str(gap)


def by_reason(gaps: Iterable[Gap], line: Callable[[Gap], str] = _line) -> list[str]:
    """One line for each reason: its first gap, and how many there are."""
    lines: dict[object, dict[str, None]] = {}
    for gap in gaps:
        ends_in_a_reason = gap.reason in (Reason.WORDED, Reason.SIZES_LEFT_OUT)
        lines.setdefault((gap.reason, gap.facts[-1:] * ends_in_a_reason), {})[line(gap)] = None
    return [
        one_line(first) + f" ({1 + len(rest):,} like this)" * bool(rest)
        for first, *rest in lines.values()
    ]


def not_checked(run: TargetRun, brief: bool = False) -> list[str]:
    """Everything that the verdict on this target does not speak for."""
    entries = [entry.id for entry in run.baseline if entry.state == "not checked"]
    names: dict[str, Sequence[str]] = {"baseline entries not checked": entries}
    if terms(run) is CALLS:
        found = _gaps_in_calls(run, brief)
    else:
        found, names = _gaps_in_steps(run), _ops_left_out(run) | names
    return found + [f"{why}: {listed(map(one_line, some))}" for why, some in names.items() if some]


def _gaps_in_calls(run: TargetRun, brief: bool) -> list[str]:
    counts = {
        "that could not be tried": sum(tally.not_checked for tally in run.ops.values()),
        "that failed, and that there was no time to reduce": run.unreduced,
    }
    found = [f"{counted(number, 'layout')} {why}" for why, number in counts.items() if number]
    if brief:
        parts = (gap for gap in run.gaps if gap.scope in ("part", "sample"))
        return [*by_reason(run.unchecked), *map(one_line, left_out(run)), *found, *by_reason(parts)]
    return [*map(one_line, (*unchecked(run), *left_out(run), *found, *notes(run)))]


def _gaps_in_steps(run: TargetRun) -> list[str]:
    tallies = run.ops.values()
    steps = {
        "with no defined result": sum(tally.unspecified for tally in tallies),
        "that the target does not support": sum(tally.unsupported for tally in tallies),
        "that could not be compared": sum(tally.not_checked for tally in tallies),
    }
    found = [f"{counted(number, 'step')} {why}" for why, number in steps.items() if number]
    found += [
        f"the {one_line(aspect)} of {counted(number, 'tensor')}, which could not be read"
        for aspect, number in run.unread.items()
    ]
    found += map(one_line, notes(run))
    if run.unreduced:
        held = f" ({run.untriaged:,} of a kind that fails the run)" * bool(run.untriaged)
        found.append(f"the causes of {counted(run.unreduced, 'more failing program')}{held}")
    return found


def _ops_left_out(run: TargetRun) -> dict[str, Sequence[str]]:
    reached = {op for op, tally in run.ops.items() if tally.checked}
    return {
        "what the target cannot show": run.unobserved,
        "ops that it does not offer": run.missing_ops,
        "ops with no result compared": sorted({*OPS, *run.ops} - {*reached, *run.missing_ops}),
    }


def limits(run: TargetRun) -> list[str]:
    """In a few words each, what a reader must know of every tick on this target."""
    unseen = [name for name in _TELLING if name in run.unobserved]
    found = [f"no {listed(_TELLING[name] for name in unseen)} checked"] * bool(unseen)
    counts = (
        (run.unreduced, "failure", "not triaged"),
        (run.unread.get("values", 0), "tensor", "with values not read"),
        (len(run.missing_ops), "op", "not offered"),
        (len(run.unchecked), "call", "not checked"),
    )
    found += ["a shard is missing"] * bool(run.missing_shards)
    return found + [f"{counted(number, noun)} {why}" for number, noun, why in counts if number]


def reasons(run: TargetRun) -> list[tuple[str, int]]:
    """Why the target did not support some steps or refused some layouts, the commonest first."""
    ranked = sorted(run.unsupported.items(), key=lambda pair: (-pair[1], pair[0]))
    return [(one_line(reason), count) for reason, count in ranked]


def status(finding: Finding) -> str:
    after = f"; it does after the {counted(finding.repeats_after, 'earlier program')} in its case"
    return STATUS_MEANINGS[finding.status] + after * bool(finding.repeats_after)


def totals(run: TargetRun) -> str:
    if run.calls is not None:
        refused = sum(tally.raised for tally in run.ops.values())
        compared = (
            f"{counted(run.calls, 'call')}, {counted(run.steps - refused, 'layout')} compared"
        )
        return compared + f", {refused:,} refused" * bool(refused)
    return f"{counted(run.programs, 'program')}, {counted(run.steps, 'step')} compared"


def remarks(finding: Finding) -> dict[str, str]:
    """What follows expected and actual, by its label."""
    others = [seen.fault for seen in finding.sightings if seen.fault != finding.fault]
    unnamed = [op for op in sorted(finding.every_op) if op.rpartition(".")[2] not in finding.source]
    every = {
        "differs": finding.extent,
        "also": "\n".join([*map(one_line, others)] or [f"fails at {listed(unnamed, 40)}"])
        * bool(others or {*unnamed} - {finding.cause.op}),
        "needs": finding.needs,
        "mend": finding.mend,
        "test": finding.test,
    }
    return {label: text for label, text in every.items() if text}


def oracle(finding: Finding) -> str:
    return ORACLE_MEANINGS.get(finding.oracle) or one_line(finding.oracle)


def title(finding: Finding) -> str:
    return one_line(f"{finding.cause.op}: {fault(finding)}", 200)


def fault(finding: Finding) -> str:
    """With the other arguments that show the same bug."""
    names = dict.fromkeys(name for seen in finding.sightings for name in seen.arguments)
    own = next((seen.arguments for seen in finding.sightings if seen.fault == finding.fault), ())
    others = [name for name in names if name not in own]
    return (finding.fault or finding.subject) + f"; also {listed(others, 6)}" * bool(others)


def marks(finding: Finding) -> list[str]:
    """The short labels that go with its title."""
    return [finding.status] * (finding.status != "new") + [shared(finding)] * bool(finding.also_on)


def shared(finding: Finding) -> str:
    return f"also on {one_line(finding.also_on, 60)}" if finding.also_on else ""


def explanations(finding: Finding) -> dict[str, str]:
    """What each of its marks means."""
    meanings: dict[str, str] = {}
    if finding.status != "new":
        meanings[finding.status] = status(finding)
    if finding.also_on:
        meanings[shared(finding)] = "it fails in just the same way, so the bug is probably there"
    return meanings


def program(finding: Finding) -> str:
    return (finding.applied or finding.source).rstrip()


def environment(facts: dict[str, str]) -> str:
    return ", ".join(f"{key} {value}" for key, value in facts.items())
