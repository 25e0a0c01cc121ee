"""`report.html`: one offline file."""

from reference_impl.layout.classes import LAYOUT_CLASSES
from reports import matrix, wording
from reports.finding_files import Names, case_path, repro_path, worst_first
from reports.markdown import bug_report
from reports.picture import memory_svg
from reports.placement import wrong_cells
from reports.record import KINDS, STATUSES, Report
from reports.verdict import verdict_of


def render(report: Report, names: Names) -> str:
    from reports import templating  # Jinja is slow to import, and a run needs it only at its end

    entries = worst_first(report, names)
    findings = [entry.finding for entry in entries]
    families = matrix.ops_by_family(report)
    # Ops with findings lead the matrix, the worst first, and those that no target ran end it.
    troubled = dict.fromkeys(finding.cause.op for finding in findings)
    groups = {"with findings": list(troubled)}
    quiet = {op for run in report.targets for op in run.ops} - troubled.keys()
    groups |= {name: [op for op in ops if op in quiet] for name, ops in families.items()}
    groups["not run"] = [
        op for ops in families.values() for op in ops if op not in quiet and op not in troubled
    ]
    filters = {
        "target": {at: wording.label(report, run) for at, run in enumerate(report.targets)},
        "kind": {kind: kind for kind in KINDS if any(f.cause.kind == kind for f in findings)},
        "op": {op: op for op in sorted(troubled)},
        "status": {name: name for name in STATUSES if any(f.status == name for f in findings)},
    }
    return templating.render(
        "report.html",
        report=report,
        entries=entries,
        groups=groups,
        columns=[matrix.column(run, families) for run in report.targets],
        filters=filters,
        layout_classes=LAYOUT_CLASSES,
        wording=wording,
        verdict_of=verdict_of,
        bug_report=bug_report,
        case_path=case_path,
        repro_path=repro_path,
        memory_svg=memory_svg,
        wrong_cells=wrong_cells,
    )
