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

from stridecheck.conformance.harness.examples import block_of
from stridecheck.conformance.harness.search import Runner, Search
from stridecheck.conformance.harness.triage.baseline import Entry
from stridecheck.conformance.programs.modes.programs import checker_of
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

CORPUS = Path(__file__).parent.parent / "corpus"
SEQUENCE_TESTS = 16
SEQUENCES_PER_EXAMPLE = 4  # a test of sequences draws this many times what an op's test does


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if STATE not in metafunc.config.stash:
        pytest.exit(
            "stridecheck: name the suite, as in `pytest --pyargs stridecheck.conformance.suite`", 2
        )
    state = metafunc.config.stash[STATE]
    index, total = state.settings.shard or (1, 1)
    pairs: list[tuple[str, str]]
    if "entry" in metafunc.fixturenames:
        entries = state.baseline.entries_for
        pairs = [(t, e.id) for t in state.targets for e in entries(state.targets[t])]
        metafunc.parametrize("target, entry", pairs or [(name, None) for name in state.targets])
        return
    vocabulary = next(iter(state.targets.values())).asked
    mixing = [name for name, spec in state.targets.items() if not spec.is_eager]
    if "op" in metafunc.fixturenames:  # eager has no rule to agree with for the others
        ops = vocabulary.searched[index - 1 :: total]
        pairs = [(t, op) for t in state.targets for op in ops if op in OPS or t in mixing]
        metafunc.parametrize("target, op", pairs)
        return
    metafunc.parametrize("target", mixing if metafunc.function is test_mixed else [*state.targets])
    parameters: dict[str, list[Any]] = {
        "part": list(range(SEQUENCE_TESTS)),
        "case": sorted(path.relative_to(CORPUS).as_posix() for path in CORPUS.glob("*/*.py")),
    }
    for name, values in parameters.items():
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, values[index - 1 :: total])


def test_op(request: pytest.FixtureRequest, target: str, op: str) -> None:
    runner = request.config.stash[STATE].runner(target)
    run = _search(request, runner, op, only=op, mixed=op not in OPS)
    if not run.ops.get(op, OpTally()).checked:
        pytest.skip(f"not checked: no result of {op} was compared on {target}")


def test_sequences(request: pytest.FixtureRequest, target: str, part: int) -> None:
    runner = request.config.stash[STATE].runner(target)
    _skip_if_idle(_search(request, runner, f"part {part}", times=SEQUENCES_PER_EXAMPLE))


def test_mixed(request: pytest.FixtureRequest, target: str, part: int) -> None:
    runner = request.config.stash[STATE].runner(target)
    _skip_if_idle(_search(request, runner, f"mixed {part}", mixed=True))


def test_pinned(request: pytest.FixtureRequest, target: str, case: str) -> None:
    runner = request.config.stash[STATE].runner(target)
    allows = checker_of(runner.pool.profile).vocabulary.allows
    _skip_if_idle(_check(request, runner, [*filter(allows, load_case(CORPUS / case).programs)]))


def test_baseline(request: pytest.FixtureRequest, target: str, entry: str | None) -> None:
    """An entry that stands is an expected failure, and one that is fixed passes."""
    runner = request.config.stash[STATE].runner(target)
    entries = [each for each in runner.known.entries if each.id == entry]
    run = _check(request, runner, [], entries=entries)
    if not entries:
        pytest.skip("no baseline entries")
    if any(status.state == "not checked" for status in run.baseline):
        pytest.skip("not checked: the target no longer runs this case")


def _search(
    request: pytest.FixtureRequest,
    runner: Runner[Program],
    label: str,
    only: str = "",
    times: int = 1,
    mixed: bool = False,
) -> TargetRun:
    """The cases that failed this test before, and then new programs, perhaps of `only` one op."""
    state, profile = request.config.stash[STATE], runner.pool.profile
    checker, examples = checker_of(profile), (state.settings.examples or 0) * times
    vocabulary = every = checker.vocabulary
    if only:
        vocabulary = every.within(replace(every, ops=(only,), unmodelled=(only,)))
    phases, kept = hypothesis.settings().phases, Kept(f"{runner.spec.name} {label}")
    programs = kept.programs(every) if state.reuses and hypothesis.Phase.reuse in phases else []
    if hypothesis.Phase.generate in phases:
        programs += drawn(checker, vocabulary, mixed, examples, state.settings.seed, label)
    return _check(request, runner, programs, [only] if only else profile.run.asked_ops, kept=kept)


def _check(
    request: pytest.FixtureRequest,
    runner: Runner[Program],
    programs: list[Program],
    about: Collection[str] = (),
    entries: Sequence[Entry] = (),
    kept: Kept | None = None,
) -> TargetRun:
    """Fail or xfail on what is found. `about` are the ops that the test answers for."""
    state, settings = request.config.stash[STATE], runner.spec.settings
    search = Search(runner)
    try:
        search.replay(entries)
        if programs:
            runner.known.replay_all()
        search.through([block_of(programs)])
    finally:  # what was found before an error is still reported
        run = replace(
            search.result(),
            seeds=(settings.seed,),
            asked_ops=tuple(
                n for n in search.run.asked_ops if any(stands_for(n, op) for op in about)
            ),
            empty_shard=bool(settings.shard) and not programs,
        )
        for entry in entries:  # a test of the baseline compares its case
            if replayed := runner.known.replayed.get(entry):
                run = replayed.tally.recorded_in(run)
        request.node.stash[RUN] = Sent(run, search.judge.additions()).as_text()
    failing = [finding for finding in run.findings if finding.fails]
    if kept:
        kept.replace(failing)
    if failing:
        message = "\n\n".join(_explained(state, run, finding) for finding in failing)
        if state.baseline.updating or settings.fail_on == "never":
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
        f"  seed:     {state.settings.seed}\n"
        f"  replay:   {printable(replay)}"
    )
