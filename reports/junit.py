"""`junit.xml`: a suite for each target, with a test for each finding and for each other op."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from stridecheck.reports import headline, matrix, wording
from stridecheck.reports.finding_files import Names, replay_command
from stridecheck.reports.record import Report, TargetRun
from stridecheck.reports.terminal import finding_text
from stridecheck.reports.verdict import doubts, verdict_of
from stridecheck.reports.wording import one_line, printable


def render(report: Report, names: Names, folder: Path = Path()) -> str:
    root = Element("testsuites", name="stridecheck")
    families = matrix.ops_by_family(report)
    for run, run_names in zip(report.targets, names):
        root.append(_suite(report, run, run_names, folder, matrix.column([run], families)))
    if warnings := headline.warnings(report):
        # Skips, not failures: one shard of a CI matrix always lacks the others.
        suite = SubElement(root, "testsuite", name="stridecheck")
        for warning in warnings:
            _test(suite, warning, "skipped", warning)
    if report.partial and report.targets:
        _test(suite, "the run finished", "error", warnings[0])
    if not report.targets:
        suite = SubElement(root, "testsuite", name="no target")
        _test(suite, "something was checked", "error", headline.headline(report))
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(total, str(len(element.findall(f".//{tag}"))))
    del root.attrib["skipped"]  # Jenkins' schema has it only on a suite
    indent(root)
    declaration = '<?xml version="1.0" encoding="utf-8"?>'
    return f"{declaration}\n{wording.SIGNATURE}\n{tostring(root, encoding='unicode')}\n"


def _suite(
    report: Report, run: TargetRun, names: list[str], folder: Path, cells: dict[str, matrix.Cell]
) -> Element:
    label = wording.label(report, run)
    suite = Element("testsuite", name=label, time=f"{run.seconds:.3f}")
    properties = SubElement(suite, "properties")
    facts = report.environment | run.environment
    facts |= {"verdict": verdict_of(report, run), "seeds": " ".join(map(str, run.seeds))}
    for key, value in facts.items():
        SubElement(properties, "property", name=one_line(key), value=one_line(value))
    for finding, name in zip(run.findings, names):
        replay = replay_command(run, finding, folder, name)
        outcome = _test(
            suite,
            finding.id,
            "failure" if finding.fails else "skipped",
            f"{finding.status} {finding.cause.kind} finding in {wording.title(finding)}"
            + f" ({wording.shared(finding)})" * bool(finding.also_on),
        )
        outcome.text = f"{finding_text(label, finding)}\n\n{printable(replay)}"
    own = {finding.cause.op for finding in run.findings}
    for op, cell in cells.items():
        if cell.state in ("conforms", "thin"):
            _test(suite, op)
        elif op not in own:
            _test(suite, op, "skipped", f"{cell.trouble or cell.state}: {cell.counts}")
    if why := doubts(run):
        _test(suite, "something was checked", "error", "; ".join(why))
    return suite


def _test(suite: Element, name: str, outcome: str = "", message: str = "") -> Element:
    """Add a test, which passed unless it has an outcome. Returns the innermost element."""
    test = SubElement(suite, "testcase", classname=suite.attrib["name"], name=one_line(name))
    return SubElement(test, outcome, message=one_line(message, 10_000)) if outcome else test
