"""A test for each op, tests of mixed sequences, the pinned cases, and the baseline's entries.

Hypothesis draws the programs and the runner checks them. The runner also reduces and groups the
failures: Hypothesis would take every failure at one `raise` for the same bug.
"""

import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import hypothesis
import pytest

from conformance.running.checker import Checker
from conformance.running.search import Block, Search
from conformance.sources.programs import Listed
from conformance.suite.state import RUN, STATE, State
from reference_impl.program import Program
from reference_impl.program.load import load_case
from reports.codec import encode
from reports.finding_files import case_path, name_findings
from reports.record import Finding, Report, TargetRun
from reports.terminal import finding_text, replay_command
from strategies.public import drawn_with
from strategies.vocabulary import Vocabulary

CORPUS = Path(__file__).parent.parent / "corpus"
SEQUENCE_TESTS = 16
SEQUENCES_PER_EXAMPLE = 4  # a mixed test draws this many times what an op's test does


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if STATE not in metafunc.config.stash:
        pytest.exit("stridecheck: name the suite, as in `pytest --pyargs conformance.suite`", 2)
    state = metafunc.config.stash[STATE]
    index, total = state.options.shard or (1, 1)
    if "entry" in metafunc.fixturenames:
        pairs = [(t, e.id) for t in state.targets for e in state.options.baseline.entries_for(t)]
        metafunc.parametrize("target, entry", pairs or [(name, None) for name in state.targets])
        return
    metafunc.parametrize("target", state.targets)
    parameters: dict[str, list[Any]] = {
        "op": list(state.options.vocabulary.ops),
        "part": list(range(SEQUENCE_TESTS)),
        "case": sorted(path.relative_to(CORPUS).as_posix() for path in CORPUS.glob("*/*.py")),
    }
    for name, values in parameters.items():
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, values[index - 1 :: total])


def test_op(request: pytest.FixtureRequest, target: str, op: str) -> None:
    checker = request.config.stash[STATE].checker(target)
    vocabulary = replace(checker.vocabulary, ops=(op,) if op in checker.vocabulary.ops else ())
    _check(request, checker, _drawn(checker, vocabulary, op, checker.options.examples), op)


def test_sequences(request: pytest.FixtureRequest, target: str, part: int) -> None:
    checker = request.config.stash[STATE].checker(target)
    examples = checker.options.examples * SEQUENCES_PER_EXAMPLE
    _check(request, checker, _drawn(checker, checker.vocabulary, f"part {part}", examples))


def test_pinned(request: pytest.FixtureRequest, target: str, case: str) -> None:
    checker = request.config.stash[STATE].checker(target)
    program = load_case(CORPUS / case)
    _check(request, checker, [program] if checker.vocabulary.allows(program) else [])


def test_baseline(request: pytest.FixtureRequest, target: str, entry: str | None) -> None:
    """An entry that stands is an expected failure, and one that is fixed passes."""
    if entry is None:
        pytest.skip("no baseline entries")
    checker = request.config.stash[STATE].checker(target)
    status, finding, tally = checker.known.replayed[entry]
    findings = checker.pool.write_up([finding] if finding else [])
    run = replace(
        checker.profile.empty_run(), ops=tally.by_op(), baseline=[status], findings=findings
    )
    request.node.stash[RUN] = encode(run)
    if finding:
        pytest.xfail(f"known: {entry} {status.note}".strip())
    if status.state != "fixed":
        pytest.skip("not checked: the target no longer runs this case")


def _drawn(checker: Checker, vocabulary: Vocabulary, label: str, examples: int) -> list[Program]:
    programs: list[Program] = []

    @hypothesis.seed(zlib.crc32(label.encode()) + (checker.options.seed << 32))
    @hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        derandomize=False,
        database=None,
        deadline=None,
    )
    @hypothesis.given(
        drawn_with(lambda choose: checker.profile.mode.generate(choose, vocabulary).program)
    )
    def draw(program: Program) -> None:
        programs.append(program)

    if vocabulary.ops and vocabulary.dtypes:
        draw()
    return programs


def _check(
    request: pytest.FixtureRequest, checker: Checker, programs: list[Program], op: str | None = None
) -> None:
    state = request.config.stash[STATE]
    search = Search(checker)
    search.through([Block(Listed(tuple(programs)), range(len(programs)))])
    run = replace(search.result(), seeds=(checker.options.seed,))
    request.node.stash[RUN] = encode(run)
    if failing := [finding for finding in run.findings if finding.fails]:
        message = "\n\n".join(_explained(state, run, finding) for finding in failing)
        if state.update or checker.options.fail_on == "never":
            pytest.xfail(", ".join(finding.id for finding in failing))
        pytest.fail(message, pytrace=False)
    if known := [finding.id for finding in run.findings if finding.status == "known"]:
        pytest.xfail(f"known: {', '.join(known)}")
    if not (op in run.ops and run.ops[op].compared if op else run.steps):
        pytest.skip(f"not checked: {checker.profile.name} does not run this")


def _explained(state: State, run: TargetRun, finding: Finding) -> str:
    [[name]] = name_findings(Report({}, [replace(run, findings=[finding])]))
    label = run.name + " (deliberately wrong)" * run.demo
    return (
        f"{finding_text(label, finding)}\n"
        f"  seed:     {state.options.seed}\n"
        f"  replay:   {replay_command(str(Path(state.folder, case_path(name))), run.name)}"
    )
