"""From the runs of a report to its verdict, and from a difference to a minimal case."""

import re
import tempfile
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic

from stridecheck.conformance.harness.findings import Finding
from stridecheck.conformance.harness.reduction import Goal
from stridecheck.conformance.harness.settings.project_file import report_folder
from stridecheck.conformance.harness.triage.blame import links_about, written_up
from stridecheck.conformance.harness.workers.fork_server import fork_server
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.harness.workers.process import Died
from stridecheck.conformance.programs.modes.programs import checker_of
from stridecheck.conformance.programs.oracles.choice import EAGER
from stridecheck.conformance.programs.reduce.tidy import unguard_last
from stridecheck.conformance.programs.spec import TargetSpec
from stridecheck.conformance.programs.writeup.finding import fault_of
from stridecheck.conformance.replay.cases import Outcome, examined
from stridecheck.conformance.replay.plan import Difference, Ending, Plan, Recording
from stridecheck.conformance.replay.report import Report
from stridecheck.conformance.replay.runs import Runner, Runs
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.dry_run import check_runnable
from stridecheck.reference_impl.program.validate import check_program
from stridecheck.reports.finding_files import replay_command, repro_path, save_alone
from stridecheck.reports.terminal import finding_text, labelled
from stridecheck.reports.verdict import Verdict
from stridecheck.reports.wording import counted, listed, one_line, printable

_TIMEOUT = 300.0  # inductor's
_UNWATCHED = re.compile(
    r"((onnx|dynamo)\.export|export\.load|trace_module|make_fx|aot_(function|module|compile))\("
)
_NOT_CHECKED = Verdict.NOTHING_CHECKED
_NOTHING_RAN = "not checked: no tensor op of it could be recorded"


def replay_report(report: Report, runner: Runner, target: TargetSpec | None) -> Outcome:
    """On a `target` that compiles nothing, the report's compiled functions are plain ones."""
    scratch = tempfile.TemporaryDirectory(dir=fork_server().scratch, ignore_cleanup_errors=True)
    with scratch as folder, closing(Pool(target or runner)) as pool:
        compiles = not target or checker_of(pool.profile).whole
        plan = Plan(report, Path(folder), target.name if target and compiles else None, compiles)
        runs = Runs(plan, runner, runner.settings.timeout or _TIMEOUT)
        ending = runs.run("posted")
        check = _of_its_calls if ending.has_compiled and compiles else _of_its_ops
        outcome = check(runs, pool, ending)
    if (unwatched := _UNWATCHED.search(report.text)) and outcome.verdict is not Verdict.DIVERGES:
        outcome = Outcome(_NOT_CHECKED, f"not checked: what {unwatched[1]} makes", [outcome.text])
    verdict, text, notes = _with_its_ending(outcome, report, ending)
    on_the_cpu = ["it is written for a GPU, and ran on the CPU"] * report.is_for_a_gpu
    return Outcome(verdict, text, [*notes, *ending.notes, *on_the_cpu])


def _with_its_ending(outcome: Outcome, report: Report, ending: Ending) -> Outcome:
    how, said, line, *_ = ending
    code = report.text.split("\n")[line - 1].strip()
    place = f" at {one_line(report.path, 4096)}:{line}: {one_line(code, 200)}" * bool(line)
    own = f"its own check fails{place}" + f" ({one_line(said, 200)})" * bool(said)
    has_worked = outcome.text != _NOTHING_RAN
    if how == "ran":
        return outcome
    if outcome.verdict is Verdict.DIVERGES:
        return outcome._replace(notes=[*outcome.notes, *[own] * (how in ("asserted", "exited"))])
    notes = [*[f"by our own comparison, {outcome.text}"] * has_worked, *outcome.notes]
    if how == "asserted" or (how == "exited" and has_worked):
        return Outcome(Verdict.DIVERGES, own, notes)
    if how == "crash" and re.search("SIG(?!KILL|TERM|INT)", said):
        return Outcome(Verdict.DIVERGES, f"crash: {said}{place}", ["it is not reduced"])
    said = f"\n{printable(said)}" if how == "raised" else f"{one_line(said)}{place}"
    return Outcome(_NOT_CHECKED, f"it cannot run here: {said}".replace(" \n", "\n", 1), notes)


def _of_its_ops(runs: Runs, pool: Pool[Program], ending: Ending) -> Outcome:
    try:
        died = ending.how in ("crash", "hang")
        programs, left_out, *_ = Recording([], []) if died else runs.ask("record_all", ending)
        notes = [f"not checked: {listed(left_out)}, which cannot be a step"] * bool(left_out)
        if not programs or not programs[0].body:
            return Outcome(_NOT_CHECKED, _NOTHING_RAN, notes)
        found = examined(pool, _checked(programs[0]))
    except (BadInput, Died) as error:
        return Outcome(_NOT_CHECKED, f"not checked: it cannot be recorded: {one_line(str(error))}")
    if isinstance(found, Outcome):
        return found._replace(notes=notes)
    return Outcome(Verdict.DIVERGES, _minimal(pool, found), notes)


def _of_its_calls(runs: Runs, pool: Pool[Program], ending: Ending) -> Outcome:
    held_to = pool.profile.held_to
    found, compared, missed, gaps = runs.judgement(held_to)
    notes = [f"not checked: {each}" for each in [*dict.fromkeys(missed)][:5] + gaps]
    if found:
        if found.divergence.aspect == "process":
            died = found.divergence._replace(kind=ending.how, actual=ending.text)
            found = found._replace(divergence=died)
        return Outcome(Verdict.DIVERGES, _of_a_difference(runs, found), notes)
    if missed or not compared:
        why = notes.pop(0) if missed else "not checked: it never calls what it compiles"
        return Outcome(_NOT_CHECKED, one_line(why, 400), notes)
    on = listed([one_line(name) for name in dict.fromkeys(compared)])
    calls = counted(len(compared), "call")
    return Outcome(Verdict.CONFORMS, f"conforms on {on} ({calls} compared with eager)", notes)


def _of_a_difference(runs: Runs, found: Difference) -> str:
    key, call, function, compiler, divergence = found
    after = f", in the backward pass at line {key[0]}" * (key != call)
    title = f"{function} at line {call[0]}: {fault_of(divergence, divergence.names)}{after}"
    try:
        return f"{_reduced(runs, found)}\n{labelled('seen', one_line(title, 400))}"
    except (BadInput, Died) as why:
        wanted, got = (str("no error" if x is None else x) for x in divergence[2:4])
        lines = [labelled("expected", wanted), labelled("actual", got)]
        lines += [labelled("differs", divergence.evidence)] if divergence.evidence else []
        lines.append(f"  not reduced: {one_line(str(why))}")
        head = one_line(f"{divergence.kind} on {compiler}: {title}", 400)
        return printable("\n".join([head, *lines]))


def _reduced(runs: Runs, found: Difference) -> str:
    """Raises BadInput, with the reason why it is not."""
    programs, left_out, targets = runs.ask("record_call", found)
    without = f" without {listed(left_out)}" * bool(left_out)
    if not programs or not programs[0].body:
        raise BadInput(f"it cannot be recorded{without}")
    for target in targets:
        with closing(Pool(TargetSpec(target, runs.settings))) as pool:
            for program in map(_checked, programs):
                again = pool.examine(program)[1]
                if again and again.divergence.kind == found.divergence.kind:
                    return _minimal(pool, again)
    own = "only a target can be given a recording, and its back end is the file's own"
    raise BadInput(f"its recording{without} does not fail" if targets else own)


def _checked(program: Program) -> Program:
    check_program(program := unguard_last(program), EAGER)
    check_runnable(program, EAGER)
    return program


def _minimal(pool: Pool[Program], found: Finding[Program]) -> str:
    """The reduced finding must fail in a fresh process too."""
    reduced = pool.reduce(found.failure, Goal(until=monotonic() + pool.profile.timeout))
    assert isinstance(reduced, Finding)
    if (again := pool.examine(reduced.example, fresh=True)[1]) and again.fails:
        found = replace(again, minimal=reduced.minimal)
    written, target, lines = written_up(pool, found), pool.spec.name, []
    if pool.profile.built_on and not written.also_on:
        below = listed(list(pool.profile.built_on))
        lines.append(labelled("layer", f"{one_line(target)} itself; {below} does not fail so"))
    if not written.link and (links := links_about(target.partition("(")[0], found.cause.op)):
        lines.append(labelled("see also", f"{listed(links, 3)}, of the same op"))
    with suppress(BadInput):  # the finding is worth more than its files
        folder = Path(report_folder(pool.spec.settings.out), "replayed")
        run = replace(pool.profile.run, replay_options=pool.spec.replay_options())
        name = save_alone(folder, target, written)
        replay = replay_command(run, written, folder, name)
        lines += [labelled("script", str(folder / repro_path(name))), labelled("replay", replay)]
    return "\n".join([finding_text(target, written), *map(printable, lines)])
