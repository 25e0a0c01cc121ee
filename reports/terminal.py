"""The report as plain text, for a terminal or a test's failure message."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from stridecheck.reports import headline, wording
from stridecheck.reports.finding_files import Entry, name_findings, replay_command, worst_first
from stridecheck.reports.record import Finding, Report, TargetRun
from stridecheck.reports.verdict import verdict_of
from stridecheck.reports.wording import clip, counted, one_line, printable

_SHOWN_WHOLE = 3
_ROWS = 15
_PROGRAM_LINES = 40
_TEXT_LINES = 3
_WIDEST_COLUMN = 48
_REASONS_LISTED = 3
_LINES_OF_ALSO = 12
_ON_A_SCREEN, _SCREEN_WIDTH = 14, 100  # rows of targets and findings; columns


def finding_text(target_name: str, finding: Finding) -> str:
    """The kind, the id, the minimal program, and expected beside actual."""
    lines = [
        f"{finding.cause.kind} on {one_line(target_name)}: {wording.title(finding)}"
        f" [{one_line(finding.id)}]",
        "",
        indent(wording.program(finding), "    "),
        "",
        one_line(finding.subject),
        labelled("expected", finding.expected),
        labelled("actual", finding.actual),
    ]
    extras = wording.remarks(finding) | {"note": finding.note, "link": finding.link}
    lines += [labelled(label, text) for label, text in extras.items() if text]
    lines += [f"  {mark}: {meaning}" for mark, meaning in wording.explanations(finding).items()]
    return printable("\n".join(lines))


def labelled(label: str, text: str) -> str:
    """An error may go on with a long C++ stack."""
    lines = text.split("\n")
    most = _LINES_OF_ALSO if label == "also" else _TEXT_LINES
    lines[most:] = ["..."] * (len(lines) > most)
    return f"  {label + ':':10}" + ("\n" + " " * 12).join(lines)


class Span(NamedTuple):
    text: str
    role: str = ""  # a verdict, "id" or "warning", for a terminal that has colours


Lines = Iterator[list[Span]]


def overview(report: Report, directory: str | Path) -> str:
    """One screen: the worst findings, and a line for each target."""
    entries = worst_first(report, name_findings(report))
    lines = [f"{wording.label(report, r)}: {wording.title(f)}" for _, r, f, _ in entries if f.fails]
    rows = max(_SHOWN_WHOLE, _ON_A_SCREEN - len(report.targets))
    lines[rows:] = [f"and {len(lines) - rows:,} more in the report"] * (len(lines) > rows)
    lines = [*(clip(f"  {line}", _SCREEN_WIDTH) for line in lines), *[""] * bool(lines)]
    rest = [*(next(_target(report, run)) for run in report.targets), *_end(report, Path(directory))]
    return "\n".join(lines + ["".join(span.text for span in line) for line in rest])


def summary_lines(report: Report, written_to: str | Path | None) -> Lines:
    """What ends a run, but for its last line. With no report to turn to, every finding is whole."""
    directory = None if written_to is None else Path(written_to)
    entries = worst_first(report, name_findings(report, directory))
    failing = [entry for entry in entries if entry.finding.fails]
    whole = _SHOWN_WHOLE if directory else len(failing)
    for entry in failing[:whole]:
        yield from _whole(report, entry, directory)
    if rest := failing[whole:]:
        yield from _table(report, rest)
    yield []
    for run in report.targets:
        yield from _target(report, run)
    yield from _end(report, directory)


def _end(report: Report, directory: Path | None) -> Lines:
    yield []
    yield from ([Span(warning, "warning")] for warning in headline.warnings(report))
    if directory:
        yield [Span(f"Report: {one_line(str(directory / 'report.html'), 4096)}")]


def _whole(report: Report, entry: Entry, directory: Path | None) -> Lines:
    _, run, finding, name = entry
    lines = wording.program(finding).split("\n")
    if directory and len(lines) > _PROGRAM_LINES:
        cut = f"# {counted(len(lines) - _PROGRAM_LINES, 'line')} before these are in the report"
        finding = replace(finding, applied="\n".join([cut, *lines[-_PROGRAM_LINES:]]))
    title, _, body = finding_text(wording.label(report, run), finding).partition("\n")
    yield from ([], [Span(title, "id")], [Span(body)])
    if directory or finding.replay:  # any other needs its case file
        replay = replay_command(run, finding, directory or Path(), name)
        yield [Span(printable(labelled("replay", replay)))]


def _table(report: Report, entries: Sequence[Entry]) -> Lines:
    shown = entries[:_ROWS]
    columns = [[one_line(entry.finding.id, 120) for entry in shown]]
    if len(report.targets) > 1:
        columns.append([wording.label(report, entry.run) for entry in shown])
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in columns]
    yield from ([], [Span(f"{counted(len(entries), 'more finding')}:")])
    for (_, _, finding, _), *cells in zip(shown, *columns):
        first, *others = (f"  {cell:{width}}" for cell, width in zip(cells, widths))
        marks = [*wording.marks(finding), *filter(None, (finding.test, finding.link))]
        aside = f" ({one_line(', '.join(marks), 4096)})" * bool(marks)
        yield [Span(first, "id"), Span(f"{''.join(others)}  {wording.title(finding)}{aside}")]
    if len(entries) > len(shown):
        yield [Span(f"  and {len(entries) - len(shown):,} more in the report")]


def _target(report: Report, run: TargetRun) -> Lines:
    facts = [wording.totals(run)]
    if run.findings:
        facts.append(f"findings: {wording.finding_counts(run)}")
    verdict = verdict_of(report, run)
    yield [
        Span(f"{wording.label(report, run)}: "),
        Span(verdict.value, verdict),
        Span(f" ({', '.join(facts)})"),
    ]
    gaps = [] if run.demo else wording.not_checked(run, brief=True)
    if gaps and wording.terms(run) is wording.PROGRAMS:
        gaps = ["; ".join(gaps)]
    yield from ([Span(f"  not checked: {gap}")] for gap in gaps)
    for reason, count in wording.reasons(run)[:_REASONS_LISTED]:
        times = f"{wording.terms(run).declined}, {counted(count, 'time')}"
        yield [Span(f"  {times}: {one_line(reason, 120)}")]
