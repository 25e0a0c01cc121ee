"""Adding up findings, runs and reports. No sum depends on the order or grouping of its terms."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.codec import encode
from stridecheck.reports.record import (
    STATUSES,
    Cause,
    Finding,
    Grouped,
    OpTally,
    Part,
    Report,
    Status,
    TargetRun,
    Variant,
)

F = TypeVar("F", bound=Grouped)
_Key = tuple[Cause, Status, str]  # and the layer that has it too
# Where runs disagree, the first wins.
_BASELINE_STATES = ("changed", "stands", "fixed", "not checked")


def fold(findings: Iterable[F]) -> list[F]:
    """One finding for each most general cause, with its smallest example. Worst first.

    Statuses stay apart, except that one that is not confirmed joins a confirmed one over it.
    So do a target's own findings and those that it shares with the layer below.
    """
    counts: Counter[_Key] = Counter()
    examples: dict[_Key, F] = {}
    ops: defaultdict[_Key, set[str]] = defaultdict(set)
    for finding in findings:
        key = finding.key
        ops[key].update(finding.ops)
        if key not in examples or _smaller(finding, examples[key]):
            examples[key] = finding
        counts[key] += finding.count
        for variant in finding.variants:
            counts[key] -= variant.count
            counts[variant.cause, variant.status, finding.also_on] += variant.count

    variants: dict[_Key, list[Variant]] = {}
    roots_by_symptom: defaultdict[tuple[str, str, str], list[_Key]] = defaultdict(list)
    for key in sorted(counts, key=_most_general_first):
        cause, status, also_on = key
        roots = roots_by_symptom[cause.kind, cause.symptom, also_on]
        for root in roots:
            if _joins(status, root[1]) and root[0].covers(cause):
                variants[root].append(Variant(cause, status, counts[key]))
                ops[root] |= ops[key]
                break
        else:
            if key in examples:
                roots.append(key)
                variants[key] = []
    folded = (
        replace(
            examples[root],
            count=counts[root] + sum(v.count for v in own),
            variants=tuple(own),
            ops=tuple(sorted(ops[root])),
        )
        for root, own in variants.items()
    )
    return sorted(folded, key=lambda finding: finding.rank)


def gather(findings: Iterable[Finding]) -> list[Finding]:
    """As `fold`. A function's findings of one bug become that of the likeliest layout."""
    bugs: defaultdict[object, list[Finding]] = defaultdict(list)
    for each in findings:
        bugs[each.bug and (each.bug, *each.key[1:], each.note, each.link)].append(each)
    gathered = fold(bugs.pop("", ())) + [
        replace(
            min(alike, key=lambda each: (each.rank, each.size)),
            count=sum(each.count for each in alike),
            sightings=tuple(sorted({seen for each in alike for seen in each.sightings})),
            variants=(),
        )
        for alike in bugs.values()
    ]
    return sorted(gathered, key=lambda finding: finding.rank)


def _joins(status: Status, other: Status) -> bool:
    """One that fails the run never joins one that does not."""
    return status in (other, "flaky") or (
        other == "new" and status in ("unconfirmed", "not repeated")
    )


def _most_general_first(key: _Key) -> tuple[object, ...]:
    cause, status, also_on = key
    return STATUSES.index(status), len(set(cause.needs)), cause.needs, cause.op, also_on


def _smaller(one: Grouped, other: Grouped) -> bool:
    def rest(finding: Grouped) -> str:
        return repr(replace(finding, count=0, variants=(), ops=()))

    size, other_size = one.size, other.size
    return size < other_size or (size == other_size and rest(one) < rest(other))


def add_run(into: TargetRun, other: TargetRun) -> None:
    """Add `other` to `into`, which keeps its name. `other` is neither changed nor shared."""
    into.description = into.description or other.description
    into.demo |= other.demo
    into.environment = _join(into.environment, other.environment)
    into.programs += other.programs
    into.unreduced += other.unreduced
    into.untriaged += other.untriaged
    into.compared_programs += other.compared_programs
    into.timed |= other.timed
    into.empty_shard |= other.empty_shard
    into.tensors += other.tensors
    into.unread = _added(into.unread, other.unread)
    into.unsupported = _added(into.unsupported, other.unsupported)
    if other.calls is not None:
        into.calls = (into.calls or 0) + other.calls
    into.gaps = tuple(sorted({*into.gaps, *other.gaps}))
    into.replay_options = max(into.replay_options, other.replay_options)
    into.seconds += other.seconds
    for op, tally in other.ops.items():
        _add_tally(into.ops.setdefault(op, OpTally()), tally)
    into.unobserved = tuple(sorted({*into.unobserved, *other.unobserved}))
    into.missing_ops = tuple(sorted({*into.missing_ops, *other.missing_ops}))
    into.asked_ops = tuple(sorted({*into.asked_ops, *other.asked_ops}))
    into.seeds = tuple(sorted({*into.seeds, *other.seeds}))
    into.shards = tuple(sorted({*into.shards, *other.shards}))
    if other.findings:
        into.findings = gather([*into.findings, *other.findings])
    entries = sorted(
        [*into.baseline, *other.baseline],
        key=lambda entry: (entry.id, -_BASELINE_STATES.index(entry.state), entry.note),
    )
    into.baseline = list({entry.id: entry for entry in entries}.values())


def _add_tally(into: OpTally, other: OpTally) -> None:
    into.compared += other.compared
    into.raised += other.raised
    into.unspecified += other.unspecified
    into.unsupported += other.unsupported
    into.not_checked += other.not_checked
    into.unread += other.unread
    into.untriaged += other.untriaged
    into.layouts = _added(into.layouts, other.layouts)


def _added(one: dict[str, int], other: dict[str, int]) -> dict[str, int]:
    return {key: one.get(key, 0) + other.get(key, 0) for key in one | other}


def _join(one: dict[str, str], other: dict[str, str]) -> dict[str, str]:
    """Where two environments differ, list both values."""
    joined = one | other
    for key in one.keys() & other.keys():
        if one[key] != other[key]:
            joined[key] = "; ".join(sorted({*one[key].split("; "), *other[key].split("; ")}))
    return joined


def merge(reports: Iterable[Report]) -> Report:
    """One report, with a run for each target name and set of library versions."""
    merged = Report({}, [])
    # By name and then by versions, so that a target's columns lie side by side.
    columns: dict[str, dict[object, list[tuple[TargetRun, bool]]]] = {}
    for report in reports:
        merged.environment = _join(merged.environment, report.environment)
        merged.commands = tuple(dict.fromkeys((*merged.commands, *report.commands)))
        merged.partial |= report.partial and not report.targets
        for run in report.targets:
            if "torch" in report.environment and "torch" not in run.environment and not run.parts:
                torch = {"torch": report.environment["torch"]}
                run = replace(run, environment=torch | run.environment)
            versions = frozenset(run.versions.items())
            columns.setdefault(run.name, {}).setdefault(versions, []).append((run, report.partial))
    for runs in (runs for namesakes in columns.values() for runs in namesakes.values()):
        total, interrupted = _add_once(runs)
        merged.targets.append(total)
        merged.partial |= interrupted
    return merged


def _add_once(runs: list[tuple[TargetRun, bool]]) -> tuple[TargetRun, bool]:
    """Add up runs, each with whether it was interrupted. Of repeats, the fullest one counts."""
    total, interrupted = TargetRun(runs[0][0].name), False
    counted: set[Part] = set()
    repeated: list[Finding] = []
    for run, partial in sorted(runs, key=lambda r: (-len(_parts(r[0])), r[1], -r[0].programs)):
        parts = _parts(run)
        if parts <= counted:
            repeated += run.findings
        elif parts & counted:
            raise BadInput(
                f"two merged reports of {run.name!r} have some runs in common, which would be "
                "counted twice; merge the original reports instead"
            )
        else:
            add_run(total, run)
            counted |= parts
            interrupted |= partial
    # A repeat adds no counts, but what only it found is not lost.
    unseen = [
        finding
        for finding in repeated
        if not any(
            f.key[1:] == finding.key[1:] and f.cause.covers(finding.cause) for f in total.findings
        )
    ]
    total.findings = gather([*total.findings, *unseen])
    total.parts = tuple(sorted(counted, key=repr))
    return total, interrupted


def _parts(run: TargetRun) -> set[Part]:
    if run.parts or run.shards:
        return set(run.parts) or {Part(run.seeds, shard) for shard in run.shards}
    # Without a seed, only its duration tells a run from another with the same tallies.
    tallies = json.dumps([run.programs, encode(run.ops), run.seeds or run.seconds], sort_keys=True)
    return {Part(run.seeds, None, hashlib.sha256(tallies.encode()).hexdigest()[:12])}
