"""The upstream reports that the built-in baselines know of."""

import re
from dataclasses import replace
from functools import cache

from stridecheck.conformance.harness.triage.baseline import BUILTIN, Entry, load_baseline
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.reference_impl.program import Program
from stridecheck.strategies.calls.choice import TORCH, samples_on, target_in

_NUMBER = re.compile(r"-\d{1,4}$")  # of a cause's further entries


def linked(target: str, finding: Finding) -> Finding:
    """With the link of its cause on this target, or on a layer that fails as the target does."""
    homes = [target, finding.also_on]
    if target_in(target):
        homes = [target, samples_on(finding.also_on), TORCH * (finding.status == "eager too")]
    links = (_link(_entries().get((home, finding.id), []), finding) for home in homes)
    return replace(finding, link=finding.link or next(filter(None, links), ""))


def _link(entries: list[Entry], finding: Finding) -> str:
    """Where several bugs share a cause, the entries with the finding's ops must agree."""
    if len({entry.link for entry in entries}) > 1 and isinstance(finding.program, Program):
        entries = [entry for entry in entries if _ops(entry.program()) == _ops(finding.program)]
    links = {entry.link for entry in entries}
    return links.pop() if len(links) == 1 else ""


def _ops(program: Program) -> set[str]:
    return {step.op for step in program.body}


@cache
def _entries() -> dict[tuple[str, str], list[Entry]]:
    """By target and cause."""
    entries: dict[tuple[str, str], list[Entry]] = {}
    for target, listed in load_baseline(BUILTIN).targets.items():
        for entry in listed:
            entries.setdefault((target, _NUMBER.sub("", entry.id)), []).append(entry)
    return entries
