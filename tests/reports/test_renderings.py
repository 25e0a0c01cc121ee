import re
import shlex
from collections import Counter
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from stridecheck.reports import headline, markdown, matrix, terminal
from stridecheck.reports.finding_files import name_findings
from stridecheck.reports.merge import fold
from stridecheck.reports.record import OpTally, TargetRun
from stridecheck.reports.wording import one_line, printable

RENDERINGS = ("report.html", "report.md", "junit.xml", "terminal")


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = Counter(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def summary(report, folder):
    lines = terminal.summary_lines(report, folder)
    return "\n".join("".join(span.text for span in line) for line in lines)


def parse_markdown(text):
    return Parsed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


@pytest.fixture(params=RENDERINGS)
def rendering(request, rendered, tmp_path):
    if request.param == "terminal":
        return lambda report: summary(report, tmp_path)
    return lambda report: rendered(report, request.param)


def test_every_rendering_gives_the_warnings(sample, rendering):
    sample.partial = True
    sample.targets[0].shards = ((1, 3), (3, 3))
    sample.targets.append(TargetRun("idle"))
    text = rendering(sample)
    for words in (
        "deliberately wrong",
        "did not finish",
        "Missing shard 2 of 3",
        "Fixed on compiler",
    ):
        assert words in text
    assert "No pass for idle: no step was compared" in text


def test_a_clean_report_says_what_was_not_checked(sample, rendering):
    text = rendering(replace(sample, targets=sample.targets[:1]))
    assert "conforms" in text
    assert "not checked" in text.lower()
    assert "deliberately wrong" not in text


def test_no_rendering_holds_a_control_character(hostile, rendering):
    assert not re.search("[\x00\x1b\r\u202e\ud800\uffff]", rendering(hostile))


def test_hostile_text_stays_text_in_html(hostile, hostile_text, rendered):
    html = rendered(hostile, "report.html")
    page = Parsed(html)
    assert (page.tags["script"], page.tags["img"], html.count("</noscript>")) == (2, 0, 1)
    assert html.count("<svg") == html.count("</svg>") == 2
    assert not any(name.startswith("on") for name, _ in page.attributes)
    assert not any("javascript" in value for name, value in page.attributes if name == "href")
    assert printable(hostile_text) in page.text


def test_hostile_text_stays_text_in_markdown(hostile, hostile_text, rendered):
    page = parse_markdown(rendered(hostile, "report.md"))
    assert not page.tags.keys() & {"script", "img", "em", "s"}
    assert [page.tags[tag] for tag in ("h1", "a", "pre", "code", "td")] == [1, 2, 3, 3, 6 + 8]
    assert one_line(hostile_text) in page.text
    assert printable(hostile_text) in page.text


@pytest.mark.parametrize("text", ["1. a", "- a", "+ a", "---", "# a", "_a_ fill_ __b__", "~~a~~"])
def test_a_description_cannot_start_a_block(sample, rendered, text):
    plain = parse_markdown(rendered(sample, "report.md"))
    sample.targets[0].description = text
    page = parse_markdown(rendered(sample, "report.md"))
    assert (page.tags, text in page.text) == (plain.tags, True)


def test_hostile_text_stays_text_in_a_bug_report(hostile):
    run = hostile.targets[0]
    page = parse_markdown(markdown.bug_report(hostile, run, run.findings[0]))
    assert page.tags.keys() == {"h3", "p", "pre", "code"}
    assert page.tags["pre"] == 3


def test_hostile_text_stays_text_in_xml(hostile, hostile_text, rendered):
    suite = ElementTree.fromstring(rendered(hostile, "junit.xml"))[0]
    assert suite.get("name").startswith(one_line(hostile_text))
    assert one_line(hostile_text) in suite.find("testcase/failure").text


def test_junit_fails_only_what_fails_the_run(sample, rendered):
    sample.targets.append(TargetRun("idle"))
    root = ElementTree.fromstring(rendered(sample, "junit.xml"))
    totals = [(suite.get("failures"), suite.get("errors")) for suite in root[:4]]
    assert totals == [("0", "0"), ("2", "0"), ("1", "0"), ("0", "1")]
    passed = {test.get("name") for test in root[0].iter("testcase") if not len(test)}
    assert passed == sample.targets[0].ops.keys()


def test_junit_has_only_the_totals_that_jenkins_allows(sample, rendered):
    root = ElementTree.fromstring(rendered(sample, "junit.xml"))
    assert root.attrib.keys() == {"name", "tests", "failures", "errors"}


def test_junit_does_not_pass_an_unfinished_run(sample, rendered):
    sample.targets, sample.partial = sample.targets[:1], True
    assert ElementTree.fromstring(rendered(sample, "junit.xml")).get("errors") == "1"


def test_the_matrix_tells_the_states_apart(sample):
    cells = matrix.column(sample.targets[1:2], matrix.ops_by_family(sample))
    states = {
        "fill_": "diverges",
        "expand": "known",
        "squeeze": "tolerated",
        "clone": "flaky",
        "view": "conforms",
        "as_strided": "unsupported",
        "repeat": "not checked",
    }
    assert {op: cells[op].state for op in states} == states


@pytest.mark.parametrize("filler", ["x", "\N{SNOWMAN}|" * 600])
def test_markdown_fits_a_job_summary(sample, make_finding, filler):
    findings = [make_finding(f"op{at}{filler}") for at in range(1000)]
    sample.targets[1].findings = findings
    text = markdown.render(sample, name_findings(sample))
    assert len(text.encode()) < 2**20
    assert "976 more findings" in text


def test_the_replay_command_survives_a_shell(sample, tmp_path):
    name = sample.targets[1].name = "my lib's.py:$(target)"
    command = re.search("stridecheck replay .*", summary(sample, tmp_path / "a b"))[0]
    _, _, case, *rest = shlex.split(command)
    assert (case.startswith(str(tmp_path / "a b")), rest) == (True, ["--target", name])


def test_the_replay_command_has_the_reports_folder_and_the_runs_options(
    sample, rendering, tmp_path
):
    sample.targets[1].replay_options = ("--import", "mine")
    command = rf"replay {re.escape(str(tmp_path))}/cases/\S+ --target compiler --import mine"
    assert re.search(command, rendering(sample))


def test_a_finding_reads_as_program_then_expected_then_actual(sample):
    finding = sample.targets[1].findings[0]
    text = terminal.finding_text("compiler", finding)
    parts = [finding.id, "v0.fill_(9)", f"expected: {finding.expected}", finding.actual]
    assert sorted(parts, key=text.index) == parts


@pytest.mark.parametrize("others", [0, 30])
def test_every_rendering_marks_what_is_inherited_and_lists_it_last(
    sample, make_finding, rendering, others
):
    link = "https://example.org/issues/1"
    inherited = make_finding("theirs", kind="crash", also_on="aot_eager", link=link)
    own = [make_finding(f"ours{at}", kind="raises") for at in range(1 + others)]
    text = rendering(replace(sample, targets=[TargetRun("mine", findings=fold([inherited, *own]))]))
    assert "--allow inherited" in text
    if "more in the report" not in text:
        after = text.partition(own[0].id)[2].replace("\\", "")
        assert ("also on aot_eager" in after, inherited.id in after, link in after) == (True,) * 3


def test_the_terminal_has_the_worst_findings_whole_and_a_table(sample, make_finding, tmp_path):
    findings = [make_finding(f"op{at}", fault=f"fault {at}.") for at in range(25)]
    findings[7] = make_finding("worst", kind="crash", applied="step()\n" * 100)
    text = summary(replace(sample, targets=[TargetRun("t", findings=findings)]), tmp_path)
    assert text.lstrip().startswith("crash on t: worst: ")
    assert [text.count(each) for each in ("expected: ", "replay: ", "step()")] == [3, 3, 40]
    assert len(re.findall(r"^  value-op\S+ +op\d+: fault \d+", text, re.MULTILINE)) == 15
    assert "22 more findings:" in text
    assert "and 7 more in the report" in text


def test_the_last_line_says_whether_the_run_failed_and_why(sample):
    eager, compiler, _ = sample.targets
    both = replace(sample, targets=[eager, compiler])
    failed = headline.last_line(both, 1)
    assert failed.startswith("Failed: 2 findings on compiler. eager conforms. 3 other findings did")
    steps, programs = eager.steps + compiler.steps, eager.programs + compiler.programs
    assert failed.endswith(f"Checked {steps:,} steps of {programs:,} programs.")
    excused = headline.last_line(replace(both, excuse="--fail-on never"), 0)
    assert excused.startswith("Not failed, because of --fail-on never: 2 findings on compiler.")
    alone = replace(sample, targets=[eager], excuse="--fail-on never")
    assert headline.last_line(alone, 0).startswith("Passed: eager conforms.")
    idle = replace(sample, targets=[eager, TargetRun("idle")])
    assert headline.headline(idle) == "No pass: idle had nothing checked."


@pytest.mark.parametrize(
    ("tally", "state"),
    [
        (OpTally(20, layouts={"contiguous": 10, "permuted": 10}), "conforms"),
        (OpTally(19, layouts={"permuted": 19}), "thin"),
        (OpTally(500, layouts={"contiguous": 500}), "thin"),
        (OpTally(30, raised=29), "thin"),
        (OpTally(2, raised=2), "not checked"),
        (OpTally(500, untriaged=1), "untriaged"),
    ],
)
def test_a_tick_needs_evidence(sample, tally, state):
    run = TargetRun("t", ops={"mul": tally})
    assert matrix.column([run], matrix.ops_by_family(sample))["mul"].state == state


def test_an_op_at_which_a_finding_showed_has_no_tick(sample, make_finding):
    run = TargetRun("t", ops={"mul": OpTally(500)}, findings=[make_finding("add", ops=("mul",))])
    assert matrix.column([run], matrix.ops_by_family(sample))["mul"].trouble == "1 finding"
    assert "fails at mul" in terminal.finding_text("t", run.findings[0])


def test_the_overview_of_a_large_report_fits_a_screen(sample, make_finding):
    findings = [make_finding(f"op{at}", fault="a long fault " * 30) for at in range(200)]
    runs = [TargetRun(f"t{at}", findings=findings, unsupported={"why": 1}) for at in range(7)]
    lines = terminal.overview(replace(sample, targets=runs), "out").splitlines()
    assert (len(lines) <= 18, max(map(len, lines)) <= 100) == (True, True)
    assert "  and 1,393 more in the report" in lines
