"""The report as plain text, for a terminal or a test's failure message."""

from pathlib import Path
from textwrap import indent

from reports import wording
from reports.finding_files import case_path, name_findings
from reports.record import Finding, Report
from reports.wording import one_line, printable, replay_command

__all__ = ["finding_text", "replay_command", "summary"]

_FINDINGS_LISTED = 5  # for each target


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
    if finding.status != "new":
        lines.append(f"{finding.status}: {wording.STATUS_MEANINGS[finding.status]}")
    extras = {"note": finding.note, "link": finding.link}
    lines += [_labelled(label, text) for label, text in extras.items() if text]
    return printable("\n".join(lines))


def _labelled(label: str, text: str) -> str:
    return f"  {label + ':':10}" + text.replace("\n", "\n" + " " * 12)


def summary(report: Report, directory: str | Path) -> str:
    """The short listing that ends a run, once the report has been written to `directory`."""
    directory = Path(directory)
    lines = []
    for run, names in zip(report.targets, name_findings(report, directory)):
        facts = [wording.totals(run)]
        if run.findings:
            facts.append(f"findings: {wording.finding_counts(run)}")
        lines.append(f"{wording.label(report, run)}: {report.verdict_of(run)} ({', '.join(facts)})")
        failing = [pair for pair in zip(run.findings, names) if pair[0].fails]
        failing.sort(key=lambda pair: pair[0].rank)
        shown = failing[: 1 if run.demo else _FINDINGS_LISTED]
        for finding, name in shown:
            blame = "" if finding.status == "new" else " (eager disagrees with the reference too)"
            lines += [
                f"  {one_line(finding.id)}{blame}: {one_line(finding.subject, 80)}: "
                f"expected {one_line(finding.expected, 60)}, actual {one_line(finding.actual, 60)}",
                "    " + one_line(replay_command(str(directory / case_path(name)), run.name), 4096),
            ]
        if len(failing) > len(shown):
            lines.append(f"  and {len(failing) - len(shown):,} more in the report")
        if not run.demo and (gaps := wording.not_checked(run)):
            lines.append(f"  not checked: {'; '.join(gaps)}")
    lines += ["", *wording.warnings(report), wording.headline(report)]
    lines.append(f"Report: {one_line(str(directory / 'report.html'), 4096)}")
    return "\n".join(lines)
