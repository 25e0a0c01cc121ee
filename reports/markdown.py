"""`report.md`, for a CI job summary, and the bug report that a finding's button copies."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from stridecheck.reference_impl.layout.classes import LAYOUT_CLASSES
from stridecheck.reports import headline, wording
from stridecheck.reports.finding_files import (
    Entry,
    Names,
    case_path,
    replay_command,
    repro_path,
    worst_first,
)
from stridecheck.reports.record import Finding, Report, TargetRun
from stridecheck.reports.verdict import verdict_of
from stridecheck.reports.wording import clip, counted, one_line, printable

MAX_BYTES = 900_000  # GitHub drops a job summary of more than 1 MiB
_FINDINGS_IN_FULL = 25
_ROWS_IN_TABLE = 1000

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]")
_PLAIN_ADDRESS = re.compile(r"https?://[\w./#?=%-]{1,500}", re.ASCII)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def render(report: Report, names: Names, folder: Path = Path()) -> str:
    entries = worst_first(report, names)
    blocks = chain(_overview(report), _findings(report, entries, folder), _coverage(report))
    kept, size = [], 0
    for block in blocks:
        size += len(block.encode()) + 2
        if size > MAX_BYTES:
            kept.append("Cut short to fit a job summary. The rest is in `report.html`.")
            break
        kept.append(block)
    return "\n\n".join(kept) + "\n"


def bug_report(report: Report, run: TargetRun, finding: Finding) -> str:
    """Ready to paste into the target's issue tracker."""
    kind = finding.cause.kind
    environment = report.environment | run.environment
    blocks = [
        f"### {_text(wording.title(finding))} ({_text(wording.label(report, run))})",
        f"{wording.KIND_MEANINGS[kind].capitalize()}. The expected result comes from "
        f"{_text(wording.oracle(finding))}.",
        *_remarks(finding),
        _fenced(finding.script, "python"),
        _fenced(_comparison(finding)),
        "### Versions",
        _fenced("\n".join(one_line(f"{key}: {value}") for key, value in environment.items())),
        f"Found by stridecheck as {_text(finding.id)}.",
    ]
    return "\n\n".join(blocks) + "\n"


def _overview(report: Report) -> Iterator[str]:
    yield wording.SIGNATURE
    yield f"# stridecheck: {_text(headline.headline(report), 2000)}"
    yield _text(headline.details(report), 10_000)
    yield from (f"> {_text(warning, 10_000)}" for warning in headline.warnings(report))
    yield _text(wording.environment(report.environment), 2000)
    for counts in sorted({wording.terms(run).totals for run in report.targets}, reverse=True):
        yield _table(
            ("Target", "Verdict", *counts, "Findings", "Seeds"),
            (
                (
                    wording.label(report, run),
                    verdict_of(report, run),
                    run.programs if run.calls is None else run.calls,
                    run.steps,
                    wording.finding_counts(run) or "none",
                    wording.listed(map(str, run.seeds)),
                )
                for run in report.targets
                if wording.terms(run).totals == counts
            ),
        )


def _findings(report: Report, entries: list[Entry], folder: Path) -> Iterator[str]:
    if entries:
        yield "## Findings"
        yield "Run a finding's command in the folder where the run was started."
    for _, run, finding, name in entries[:_FINDINGS_IN_FULL]:
        yield f"### {finding.cause.kind}: {_text(wording.title(finding))}"
        yield (
            f"On {_text(wording.label(report, run))}, "
            f"in {counted(finding.count, wording.terms(run).example)}: "
            f"{_text(finding.id)} ([case]({case_path(name)}), [script]({repro_path(name)}))"
        )
        yield f"The expected result comes from {_text(wording.oracle(finding))}."
        yield from _remarks(finding)
        yield _fenced(clip(wording.program(finding), 4000), "python")
        yield _fenced(_comparison(finding))
        yield _fenced(clip(replay_command(run, finding, folder, name), 20_000), "sh")
    if rest := entries[_FINDINGS_IN_FULL:]:
        yield f"### {counted(len(rest), 'more finding')}"
        rows = (_row(report, run, finding) for _, run, finding, _ in rest[:_ROWS_IN_TABLE])
        yield _table(("Finding", "Status", "Target", "Fault", "Reported at"), rows)
        if len(rest) > _ROWS_IN_TABLE:
            yield f"The other {len(rest) - _ROWS_IN_TABLE:,} are in `report.html`."


def _row(report: Report, run: TargetRun, finding: Finding) -> list[str]:
    status = ", ".join(filter(None, (finding.status, wording.shared(finding))))
    title = clip(wording.title(finding), 100)
    return [finding.id, status, wording.label(report, run), title, finding.link]


def _remarks(finding: Finding) -> Iterator[str]:
    for mark, meaning in wording.explanations(finding).items():
        yield f"**{_text(mark)}**: {meaning}."
    if finding.note:
        yield f"Note: {_text(finding.note, 2000)}"
    if finding.link:
        yield f"Reported at {_link(finding.link)}"


def _comparison(finding: Finding) -> str:
    expected, actual = clip(finding.expected, 2000), clip(finding.actual, 2000)
    rows = {"expected": expected, "actual": actual} | wording.remarks(finding)
    return "\n".join([one_line(finding.subject), *(f"{k + ':':10}{v}" for k, v in rows.items())])


def _coverage(report: Report) -> Iterator[str]:
    yield "## Coverage"
    for run in report.targets:
        yield f"### {_text(wording.label(report, run))}"
        about = (run.description, wording.environment(run.environment))
        yield from (_text(text, 2000) for text in about if text)
        if gaps := wording.not_checked(run):
            yield "Not checked:\n\n" + "\n".join(f"- {_text(gap, 2000)}" for gap in gaps)
        if reasons := wording.reasons(run):
            yield _table(
                (f"Why it was {wording.terms(run).declined}", "Times"), reasons[:_ROWS_IN_TABLE]
            )
        columns = wording.terms(run).columns
        table = _table(
            ("Op", *map(str.capitalize, columns), "Layouts"),
            (
                (
                    op,
                    *(getattr(t, field) for field in columns.values()),
                    ", ".join(layout for layout in LAYOUT_CLASSES if t.layouts.get(layout)),
                )
                for op, t in sorted(run.ops.items())
            ),
        )
        yield f"<details><summary>Steps by op</summary>\n\n{table}\n\n</details>"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    lines = [heads, ["---"] * len(heads)]
    lines += [[f"{c:,}" if isinstance(c, int) else _link(c) for c in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(text: str, limit: int = 700) -> str:
    """One line that Markdown reads as text, wherever it is put."""
    escaped = _MARKUP.sub(r"\\\g<0>", one_line(text, limit).strip())
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)


def _link(link: str) -> str:
    """Anything but a plain web address stays text."""
    return f"<{link}>" if _PLAIN_ADDRESS.fullmatch(link) else _text(link)


def _fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{printable(code).rstrip()}\n{fence}"
