import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from stridecheck.reports import output, stored
from stridecheck.reports.record import Cause, Finding, OpTally, TargetRun

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "report-format-1.json"
HOSTILE = (
    "</noscript></script><script>window.hacked=1</script><img src=x onerror=alert(1)> ]]> --> "
    "`a` ```\n```\n# b | c \\| \"d\" 'e' [f](http://g) *h* &amp; {{ 7 }} "
    "\x00\x1b[31m\r\u202e\ud800\uffff"
)
FIREFOX = {
    "channel": "moz-firefox",
    "firefox_user_prefs": {"dom.events.testing.asyncClipboard": True},
}
BROKEN_WORDS = r"""() => {
  const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/\w+([,.]\d+)*/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      const boxes = [...range.getClientRects()].filter((box) => box.width);
      if (new Set(boxes.map((box) => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


@pytest.fixture
def sample():
    """Eager, a compiler with a finding of each status, and a demo."""
    return stored.load(FORMAT_1)


@pytest.fixture
def hostile_text():
    return HOSTILE


@pytest.fixture
def hostile(sample):
    """A report with hostile text in every place that text can be."""
    finding = sample.targets[1].findings[0]
    tensors = tuple(
        replace(t, name=HOSTILE, dtype=HOSTILE, memory=("<b>", "</svg>\x00", *t.memory[2:]))
        for t in finding.actual_tensors
    )
    texts = ("source", "script", "subject", "expected", "actual", "note", "variable")
    finding = replace(
        finding,
        **dict.fromkeys(texts, HOSTILE),
        cause=Cause("value", HOSTILE, HOSTILE, (HOSTILE,)),
        link="javascript:alert(1)",
        actual_tensors=tensors,
    )
    run = TargetRun(
        *(HOSTILE, HOSTILE, True, {HOSTILE: HOSTILE}),
        ops={HOSTILE: OpTally(1, layouts={HOSTILE: 1})},
        unobserved=(HOSTILE,),
        missing_ops=(HOSTILE + "!",),
        findings=[finding],
        baseline=[replace(entry, id=HOSTILE, note=HOSTILE) for entry in sample.targets[1].baseline],
        shards=((1, 2),),
    )
    return replace(sample, environment={HOSTILE: HOSTILE}, targets=[run], commands=(HOSTILE,))


@pytest.fixture
def make_finding():
    def make(*needs, steps=1, kind="value", **fields):
        cause = Cause(kind, needs[0], "values", tuple(sorted(needs)))
        source = f"# {needs} in {steps} steps\n"
        return Finding(
            cause, {"format": 1}, source, source, steps, "values of x", "1", "2", **fields
        )

    return make


@pytest.fixture
def rendered(tmp_path):
    """Write a report, and return the text of one of its files."""

    def read(report, name):
        output.write(report, tmp_path)
        return (tmp_path / name).read_text(encoding="utf-8")

    return read


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (path := shutil.which(f"{request.param}-esr") or shutil.which(request.param)):
        pytest.skip(f"{request.param} is not on the PATH")
    with api.sync_playwright() as playwright:
        kind = getattr(playwright, request.param)
        launched = kind.launch(executable_path=path, **FIREFOX if kind.name == "firefox" else {})
        yield launched
        launched.close()


@pytest.fixture
def open_file(browser):
    """Open a page. Any console message, or request for another file, fails the test."""
    addresses, complaints, requests = set(), [], set()
    is_chromium = browser.browser_type.name == "chromium"
    permissions = ["clipboard-read", "clipboard-write"] * is_chromium

    def open_page(path, fragment="", **options):
        page = browser.new_page(permissions=permissions, **options)
        page.set_default_timeout(20_000)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.on("request", lambda request: requests.add(request.url.partition("#")[0]))
        addresses.add(address := Path(path).resolve().as_uri())
        page.goto(address + fragment)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert (complaints, requests - addresses - {"data:,"}) == ([], set())


@pytest.fixture
def visit(open_file, tmp_path):
    """Write a report, and open its page."""

    def open_report(report, fragment="", **options):
        output.write(report, tmp_path)
        return open_file(tmp_path / "report.html", fragment, **options)

    return open_report


@pytest.fixture
def broken_words():
    """The names and numbers of a page that run over two lines. One may break at a dot or a dash."""
    return lambda page: page.evaluate(BROKEN_WORDS)
