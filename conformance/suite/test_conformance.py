"""A test for each op, tests of sequences, the pinned cases, and the baseline's entries.

Hypothesis draws the programs and the runner checks them. The runner also reduces and groups the
failures: Hypothesis would take every failure at one `raise` for the same bug.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import hypothesis
import pytest

from stridecheck.conformance.harness.runner import Checker
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.harness.triage.baseline import Entry
from stridecheck.conformance.programs.modes.programs import ProgramMode
from stridecheck.conformance.programs.search.blocks import Block
from stridecheck.conformance.programs.search.sources import Listed
from stridecheck.conformance.suite.drawing import drawn
from stridecheck.conformance.suite.kept import Kept
from stridecheck.conformance.suite.state import RUN, STATE, Sent, State
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.load import load_case
from stridecheck.reference_impl.registry import OPS, stands_for
from stridecheck.reports.finding_files import name_findings, replay_command
from stridecheck.reports.record import Finding, OpTally, Report, TargetRun
from stridecheck.reports.terminal import finding_text
from stridecheck.reports.wording import one_line, printable
from stridecheck.strategies.vocabulary import Vocabulary

CORPUS = Path(__file__).parent.parent / "corpus"
SEQUENCE_TESTS = 16
SEQUENCES_PER_EXAMPLE = 4  # a test of sequences draws this many times what an op's test does


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if STATE not in metafunc.config.stash:
        pytest.exit(
            "stridecheck: name the suite, as in `pytest --pyargs stridecheck.conformance.suite`", 2
        )
    state = metafunc.config.stash[STATE]
    index, total = state.options.shard or (1, 1)
    pairs: list[tuple[str, str]]
    if "entry" in metafunc.fixturenames:
        pairs = [(t, e.id) for t in state.targets for e in state.options.baseline.entries_for(t)]
        metafunc.parametrize("target, entry", pairs or [(name, None) for name in state.targets])
        return
    vocabulary = state.options.vocabulary
    mixing = [name for name in state.targets if name != "eager"]
    if "op" in metafunc.fixturenames:  # eager has no rule to agree with for the others
        ops = vocabulary.searched[index - 1 :: total]
        pairs = [(t, op) for t in state.targets for op in ops if op in OPS or t in mixing]
        metafunc.parametrize("target, op", pairs)
        return
    metafunc.parametrize("target", mixing if metafunc.function is test_mixed else state.targets)
    parameters: dict[str, list[Any]] = {
        "part": list(range(SEQUENCE_TESTS)),
        "case": sorted(path.relative_to(CORPUS).as_posix() for path in CORPUS.glob("*/*.py")),
    }
    for name, values in parameters.items():
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, values[index - 1 :: total])


def test_op(request: pytest.FixtureRequest, target: str, op: str) -> None:
    checker = request.config.stash[STATE].checker(target)
    vocabulary = checker.vocabulary.within(replace(checker.vocabulary, ops=(op,), unmodelled=(op,)))
    run = _search(request, checker, vocabulary, op, checker.options.examples, [op], op not in OPS)
    if not run.ops.get(op, OpTally()).checked:
        pytest.skip(f"not checked: no result of {op} was compared on {checker.profile.name}")


def test_sequences(request: pytest.FixtureRequest, target: str, part: int) -> None:
    checker = request.config.stash[STATE].checker(target)
    examples = checker.options.examples * SEQUENCES_PER_EXAMPLE
    about = checker.options.asked_ops
    _skip_if_idle(_search(request, checker, checker.vocabulary, f"part {part}", examples, about))


def test_mixed(request: pytest.FixtureRequest, target: str, part: int) -> None:
    checker = request.config.stash[STATE].checker(target)
    examples, about = checker.options.examples, checker.options.asked_ops
    label = f"mixed {part}"
    _skip_if_idle(_search(request, checker, checker.vocabulary, label, examples, about, True))


def test_pinned(request: pytest.FixtureRequest, target: str, case: str) -> None:
    checker = request.config.stash[STATE].checker(target)
    programs = filter(checker.vocabulary.allows, load_case(CORPUS / case).programs)
    _skip_if_idle(_check(request, checker, list(programs)))


def test_baseline(request: pytest.FixtureRequest, target: str, entry: str | None) -> None:
    """An entry that stands is an expected failure, and one that is fixed passes."""
    checker = request.config.stash[STATE].checker(target)
    entries = [each for each in checker.known.entries if each.id == entry]
    run = _check(request, checker, [], entries=entries)
    if not entries:
        pytest.skip("no baseline entries")
    if any(status.state == "not checked" for status in run.baseline):
        pytest.skip("not checked: the target no longer runs this case")


def _search(
    request: pytest.FixtureRequest,
    checker: Checker,
    vocabulary: Vocabulary,
    label: str,
    examples: int,
    about: Collection[str],
    mixed: bool = False,
) -> TargetRun:
    """The cases that failed this test before, and then new programs."""
    state, mode = request.config.stash[STATE], checker.profile.mode
    assert isinstance(mode, ProgramMode)
    phases, kept = hypothesis.settings().phases, Kept(f"{checker.profile.name} {label}")
    programs = []
    if state.reuses and hypothesis.Phase.reuse in phases:
        programs += kept.programs(checker.vocabulary)
    if hypothesis.Phase.generate in phases:
        programs += drawn(mode, vocabulary, mixed, examples, checker.options.seed, label)
    return _check(request, checker, programs, about, kept=kept)


def _check(
    request: pytest.FixtureRequest,
    checker: Checker,
    programs: list[Program],
    about: Collection[str] = (),
    entries: Sequence[Entry] = (),
    kept: Kept | None = None,
) -> TargetRun:
    """Fail or xfail on what is found. `about` are the ops that the test answers for."""
    state, options = request.config.stash[STATE], checker.options
    search = Search(checker)
    try:
        search.replay(entries)
        if programs:
            checker.known.replay_all()
        search.through([Block(Listed(tuple(programs)), range(len(programs)))])
    finally:  # what was found before an error is still reported
        run = replace(
            search.result(),
            seeds=(options.seed,),
            asked_ops=tuple(n for n in options.asked_ops if any(stands_for(n, op) for op in about)),
            empty_shard=bool(options.shard) and not programs,
        )
        for entry in entries:  # a test of the baseline compares its case
            if replayed := checker.known.replayed.get(entry):
                run = replayed.tally.recorded_in(run)
        request.node.stash[RUN] = Sent(run, search.additions()).as_text()
    failing = [finding for finding in run.findings if finding.fails]
    if kept:
        kept.replace(failing)
    if failing:
        message = "\n\n".join(_explained(state, run, finding) for finding in failing)
        if state.update or options.fail_on == "never":
            pytest.xfail(", ".join(finding.id for finding in failing))
        pytest.fail(message, pytrace=False)
    if known := [f"{f.id} {f.note}".strip() for f in run.findings if f.is_excused]:
        pytest.xfail(one_line(f"known: {', '.join(known)}", 1000))
    return run


def _skip_if_idle(run: TargetRun) -> None:
    if not run.steps:
        pytest.skip(f"not checked: {one_line(run.name)} does not run this")


def _explained(state: State, run: TargetRun, finding: Finding) -> str:
    [[name]] = name_findings(Report({}, [replace(run, findings=[finding])]))
    replay = replay_command(run, finding, Path(state.folder), name)
    label = one_line(run.name) + " (deliberately wrong)" * run.demo
    return (
        f"{finding_text(label, finding)}\n"
        f"  seed:     {state.options.seed}\n"
        f"  replay:   {printable(replay)}"
    )
