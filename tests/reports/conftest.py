from dataclasses import replace
from pathlib import Path

import pytest

from reports import output, stored
from reports.record import Cause, Finding, OpTally, TargetRun

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "report-format-1.json"
HOSTILE = (
    "</noscript></script><script>window.hacked=1</script><img src=x onerror=alert(1)> ]]> --> "
    "`a` ```\n```\n# b | c \\| \"d\" 'e' [f](http://g) *h* &amp; {{ 7 }} "
    "\x00\x1b[31m\r\u202e\ud800\uffff"
)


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
