import doctest
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stridecheck.cli import _parser
from stridecheck.conformance.programs.causes.whole_program import RULES

ROOT = Path(__file__).parent.parent
FIRST_SCREEN = 45  # lines
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.mark.parametrize("page", pages_with("pycon"))
def test_the_examples_give_what_they_show(page):
    examples = "\n".join(blocks(page, "pycon"))
    test = doctest.DocTestParser().get_doctest(examples, {"__name__": "page"}, page.name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert (failed, attempted > 0) == (0, True)


def test_every_command_shown_is_accepted():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("stridecheck ")
    ]
    assert len(commands) > 5
    for words in commands:
        assert _parser(words).parse_args(words).execute


def opening(page):
    """The blocks of commands on a page's first screen, each with the output that is shown of it."""
    text = page.read_text()
    for found in re.finditer(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", text, re.M | re.S):
        if page.name == "README.md" or text.count("\n", 0, found.start()) < FIRST_SCREEN:
            lines = re.findall("^(?:stridecheck|pytest) .*", found[1], re.MULTILINE)
            yield from [(tuple(lines), found[2] or "")] * bool(lines)


OPENINGS = dict(sorted(block for page in PAGES for block in opening(page)))


def by_page(lines):
    in_readme = lines in dict(opening(ROOT / "README.md"))
    return pytest.param(lines, id=lines[0], marks=() if in_readme else pytest.mark.release)


@pytest.mark.slow
@pytest.mark.parametrize("lines", [*map(by_page, OPENINGS)])
def test_the_first_commands_of_each_page_run_as_written(lines, folder):
    for part in ("examples", "conformance/corpus"):
        shutil.copytree(ROOT / part, part)
    for line in lines:
        name, *words = shlex.split(line, comments=True)
        command = [Path(sys.executable).with_name(name), *words]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
        assert ran.returncode in (0, 1), ran.stdout + ran.stderr
        assert "Traceback" not in ran.stderr
    assert re.search(".*".join(map(re.escape, OPENINGS[lines].split("..."))), ran.stdout, re.DOTALL)


def test_the_manual_lists_the_rules_for_whole_programs_in_their_order():
    page = (ROOT / "docs/reports.md").read_text()
    table = page.partition("| a whole program |")[2].partition("\n\n")[0]
    assert re.findall(r"^\| (.*?) \|", table, re.MULTILINE) == list(RULES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        linked = page.parent / name if name else page
        assert linked.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
