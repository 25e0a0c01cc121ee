"""The report as plain text, for a terminal or a test's failure message."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from reports import wording
from reports.finding_files import case_path, name_findings
from reports.record import Finding, Report
from reports.verdict import verdict_of
from reports.wording import one_line, printable, replay_command

__all__ = ["Span", "finding_text", "replay_command", "summary", "summary_lines"]

_FINDINGS_LISTED = 5  # for each target
_REASONS_LISTED = 3
_GAPS_LISTED = 5


def finding_text(target_name: str, finding: Finding) -> str:
    """The kind, the id, the minimal program, and expected beside actual."""
    kind = finding.cause.kind
    meaning = wording.KIND_MEANINGS[kind]
    lines = [
        f"{kind} on {one_line(target_name)}: {meaning} [{one_line(finding.id)}]",
        "",
        indent(finding.source.rstrip(), "    "),
        "",
        one_line(finding.subject),
        _labelled("expected", finding.expected),
        _labelled("actual", finding.actual),
    ]
    lines += [_labelled(label, text) for label, text in wording.remarks(finding).items()]
    if finding.status != "new":
        lines.append(f"{finding.status}: {wording.status(finding)}")
    extras = {"note": finding.note, "link": finding.link}
    lines += [_labelled(label, text) for label, text in extras.items() if text]
    return printable("\n".join(lines))


def _labelled(label: str, text: str) -> str:
    return f"  {label + ':':10}" + text.replace("\n", "\n" + " " * 12)


class Span(NamedTuple):
    text: str
    role: str = ""  # a verdict, "id" or "warning", for a terminal that has colours


def summary(report: Report, directory: str | Path) -> str:
    """The short listing that ends a run, once the report has been written to `directory`."""
    return "\n".join(
        "".join(span.text for span in line) for line in summary_lines(report, directory)
    )


def summary_lines(report: Report, directory: str | Path) -> Iterator[list[Span]]:
    directory = Path(directory)
    for run, names in zip(report.targets, name_findings(report, directory)):
        facts = [wording.totals(run)]
        if run.findings:
            facts.append(f"findings: {wording.finding_counts(run)}")
        verdict = verdict_of(report, run)
        yield [
            Span(f"{wording.label(report, run)}: "),
            Span(verdict.value, verdict),
            Span(f" ({', '.join(facts)})"),
        ]
        failing = [pair for pair in zip(run.findings, names) if pair[0].fails]
        failing.sort(key=lambda pair: pair[0].rank)
        shown = failing[: 1 if run.demo else _FINDINGS_LISTED]
        for finding, name in shown:
            yield [Span(f"  {one_line(finding.id)}", "id"), Span(_gist(finding))]
            command = replay_command(finding, str(directory / case_path(name)), run.name)
            yield [Span(f"    {one_line(command, 4096)}")]
        if len(failing) > len(shown):
            yield [Span(f"  and {len(failing) - len(shown):,} more in the report")]
        gaps = [] if run.demo else wording.not_checked(run)
        most = max(_GAPS_LISTED, len(run.unchecked) + len(run.left_out) + 1 if run.left_out else 0)
        shown_gaps = gaps[:most] if run.of_calls else ["; ".join(gaps)] * bool(gaps)
        yield from ([Span(f"  not checked: {gap}")] for gap in shown_gaps)
        if run.of_calls and len(gaps) > most:
            yield [Span(f"  not checked: {len(gaps) - most:,} more, in the report")]
        for reason, count in wording.reasons(run)[:_REASONS_LISTED]:
            times = f"{wording.declined(run)}, {wording.counted(count, 'time')}"
            yield [Span(f"  {times}: {one_line(reason, 120)}")]
    yield []
    yield from ([Span(warning, "warning")] for warning in wording.warnings(report))
    yield [Span(wording.headline(report))]
    yield [Span(f"Report: {one_line(str(directory / 'report.html'), 4096)}")]


def _gist(finding: Finding) -> str:
    label = (
        "eager disagrees with the reference too"
        if finding.status == "reference"
        else finding.status
    )
    blame = "" if finding.status == "new" else f" ({label})"
    if finding.extent:
        return f"{blame}: {one_line(finding.subject, 160)}: {one_line(finding.extent)}"
    return (
        f"{blame}: {one_line(finding.subject, 80)}: "
        f"expected {one_line(finding.expected, 60)}, actual {one_line(finding.actual, 60)}"
    )
