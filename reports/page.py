"""`report.html`: one offline file."""

from pathlib import Path

from stridecheck.reference_impl.layout.classes import LAYOUT_CLASSES
from stridecheck.reports import finding_files, headline, matrix, wording
from stridecheck.reports.finding_files import Entry, Names, worst_first
from stridecheck.reports.markdown import bug_report
from stridecheck.reports.picture import memory_svg
from stridecheck.reports.placement import wrong_cells
from stridecheck.reports.record import KINDS, STATUSES, Report
from stridecheck.reports.verdict import overall, verdict_of

_MOST_SEARCHED = 2000  # characters of each of a finding's texts


def render(report: Report, names: Names, folder: Path = Path()) -> str:
    # Jinja is slow to import, and a run needs it only at its end.
    from stridecheck.reports import templating

    entries = worst_first(report, names)
    families = matrix.ops_by_family(report)
    places = matrix.columns(report)
    columns = [matrix.column([report.targets[at] for at in some], families) for some in places]
    column_of = {at: column for column, some in enumerate(places) for at in some}
    states = {cell.state for column in columns for cell in column.values()}
    return templating.render(
        "report.html",
        report=report,
        entries=entries,
        folder=folder,
        groups=_groups(report, entries, families),
        columns=columns,
        places=places,
        states=matrix.legend(report, states),
        filters=_filters(report, entries, places),
        index=[_indexed(report, entry, column_of[entry.column]) for entry in entries],
        layout_classes=LAYOUT_CLASSES,
        wording=wording,
        headline=headline,
        files=finding_files,
        overall=overall(report),
        verdict_of=verdict_of,
        bug_report=bug_report,
        memory_svg=memory_svg,
        wrong_cells=wrong_cells,
    )


def _groups(
    report: Report, entries: list[Entry], families: dict[str, list[str]]
) -> dict[str, list[str]]:
    """Ops with findings lead the matrix, the worst first, and those that no target ran end it."""
    troubled = dict.fromkeys(entry.finding.cause.op for entry in entries)
    quiet = {op for run in report.targets for op in run.ops} - troubled.keys()
    groups = {"with findings": list(troubled)}
    groups |= {name: [op for op in ops if op in quiet] for name, ops in families.items()}
    groups["not run"] = [
        op for ops in families.values() for op in ops if op not in quiet and op not in troubled
    ]
    return groups


def _filters(
    report: Report, entries: list[Entry], places: list[list[int]]
) -> dict[str, dict[str, str]]:
    """For each list: the values that it offers, with their texts."""
    findings = [entry.finding for entry in entries]
    names = [wording.label(report, report.targets[at], whole=bool(more)) for at, *more in places]
    kinds, statuses = {f.cause.kind for f in findings}, {f.status for f in findings}
    ops = sorted(
        {wording.printable(op) for _, run, f, _ in entries for op in matrix.blamed(run, f)}
    )
    filters: dict[str, dict[str, str]] = {
        "target": {str(at): name for at, name in enumerate(names)},
        "kind": {kind: kind for kind in KINDS if kind in kinds},
        "op": {op: op for op in ops},
        "status": {name: name for name in STATUSES if name in statuses},
    }
    if any(finding.also_on for finding in findings):
        filters["origin"] = {"own": "the target's own", "shared": "also on the layer below"}
    return filters


def _indexed(report: Report, entry: Entry, column: int) -> dict[str, object]:
    """A finding's values for each filter, and the text that the search box looks in."""
    _, run, finding, name = entry
    ops = sorted(map(wording.printable, matrix.blamed(run, finding)))
    texts = (
        *(name, finding.id, wording.label(report, run), wording.title(finding), finding.subject),
        *(wording.program(finding), finding.expected, finding.actual, finding.note, finding.link),
        *(*wording.marks(finding), *wording.remarks(finding).values(), *ops),
    )
    return {
        "target": [str(column)],
        "kind": [finding.cause.kind],
        "op": ops,
        "status": [finding.status],
        "origin": ["shared" if finding.also_on else "own"],
        "text": "\n".join(wording.printable(text[:_MOST_SEARCHED]) for text in texts),
    }
