"""What a worker does with a report. It runs it once, and is then replaced."""

import ast
import faulthandler
import linecache
import math
import multiprocessing
import os
import random
import warnings
from collections.abc import Callable
from contextlib import nullcontext, suppress
from traceback import walk_tb
from typing import Any

import numpy as np
import torch

from stridecheck.conformance.as_main import run_as_main
from stridecheck.conformance.harness.settings.schema import CORES
from stridecheck.conformance.programs.subject import TargetSubject
from stridecheck.conformance.replay.intercepting import Interception
from stridecheck.conformance.replay.journal import Journal
from stridecheck.conformance.replay.judging import judge
from stridecheck.conformance.replay.nudging import Nudging
from stridecheck.conformance.replay.plan import (
    Difference,
    Ending,
    Judgement,
    Key,
    Plan,
    Recording,
    Run,
)
from stridecheck.conformance.replay.recorder import Recorder, Unwritable
from stridecheck.conformance.replay.report import MOVED
from stridecheck.conformance.replay.watching import INCOMING, Compiled, Watch
from stridecheck.conformance.targets.faults import is_ours, traceback_of
from stridecheck.conformance.targets.loading import load, name_with
from stridecheck.conformance.torch_internals.dynamo import (
    graphs_compiled,
    inductor_options,
    inductor_settings,
)
from stridecheck.conformance.torch_internals.modes import hidden
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.registry import Form
from stridecheck.strategies.arguments import GRADIENT

_CHECKERS = ("torch.testing", "numpy.testing", "unittest", "contextlib")
_TARGETS = {"AOTInductor": "inductor", "TorchScript": "jit_trace"}


def run(subject: TargetSubject, plan: Plan, which: Run) -> Ending:
    watch, finish = _prepared(subject, plan, which)
    if isinstance(which, int) and which:
        nudging = Nudging(which, watch.random)
        watch.within = lambda _: nudging
    ending, notes = _executed(plan, finish), []
    if watch.is_full:
        notes.append("not checked: its later calls, which are past the limit")
    if any(each.keywords is not None for each in watch.calls.values()) and not graphs_compiled():
        notes += ["Dynamo compiled no graph of it"] * (not plan.target)
    if graphs_compiled() and not watch.has_compiled:
        notes.append("not checked: what torch compiles by itself, as for `flex_attention`")
    return ending._replace(has_compiled=watch.has_compiled, notes=notes)


def compare(subject: TargetSubject, plan: Plan, seeds: list[int], held_to: set[str]) -> Judgement:
    posted, eager, *nudged = (Journal(plan.folder, run).read() for run in ("posted", 0, *seeds))
    return judge(posted, eager, dict(zip(seeds, nudged)), held_to)


def record_all(subject: TargetSubject, plan: Plan, posted: Ending) -> Recording:
    _prepared(subject, plan, "recorded")
    with hidden(recorder := Recorder()), recorder:
        how, _, line, *_ = _executed(plan, lambda: None)
    if (how, line) != (posted.how, posted.line):
        raise BadInput(f"it then ends otherwise{f', at line {line}' * bool(line)}")
    made = [name for step in recorder.steps for name in step.results]
    return Recording([*recorder.programs(made, plainer=False)], [*recorder.left_out])


def record_call(subject: TargetSubject, plan: Plan, found: Difference) -> Recording:
    """With the back end and the options that it was compiled with."""
    (watch, finish), recorder = _prepared(subject, plan, "recorded"), Recorder()
    usual, recordings = inductor_settings(), []

    def returned(key: Key, named: dict[str, Any]) -> None:
        if key == found.call:
            seen = Journal(plan.folder, "posted").read()[found.key].seen or {}
            changed = {k: x for k, x in inductor_settings().items() if x != usual.get(k)}
            targets = _targets(plan.target, watch.calls[key], changed)
            programs = _programs(recorder, named, found, seen)
            recordings.append(Recording(programs, [*recorder.left_out], targets))

    watch.within = lambda key: recorder if key == found.call else nullcontext()
    watch.returned = returned
    with hidden(recorder):
        _executed(plan, finish)
    return next(iter(recordings), Recording([], []))


def _targets(given: str | None, origin: Compiled, changed: dict[str, Any]) -> list[str]:
    """Sizes may have turned symbolic on a later call, or by a mark."""
    name, said = _TARGETS.get(origin.compiler, origin.compiler), origin.keywords
    if said is None:
        return [name]
    keywords = {"dynamic": said.get("dynamic")}
    if name == "inductor":
        keywords["options"] = changed | inductor_options(said.get("mode"), said.get("options"))
    elif not given and name != "aot_eager":
        keywords["backend"], name = said["backend"], "aot_eager"
    choices = [keywords, keywords | {"dynamic": True}][: 1 + (keywords["dynamic"] is None)]
    return [name_with(name, each) for each in choices if not callable(each.get("backend"))]


def _programs(recorder: Recorder, named: Any, found: Difference, seen: Any) -> list[Program]:
    """A finding of a backward pass gets that pass, with the gradients that came in."""
    results = {n: y for n, y in named.items() if n.startswith("result") and torch.is_tensor(y)}
    arrived = [(y, seen.get(f"{INCOMING}{found.call} {name}")) for name, y in results.items()]
    with suppress(Unwritable):
        returns = [recorder.encoded(y).name for y in results.values()]
        if pairs := [(y, gradient.tensor()) for y, gradient in arrived if gradient]:
            outputs, incoming = (recorder.encoded(side) for side in zip(*pairs))
            leaf = named.get("".join(found.divergence.names).rpartition(" ")[2].rstrip("'"))
            leaves = recorder.leaves() if leaf is None else [recorder.encoded(leaf)]
            args = tuple(x[0] if len(x) == 1 else x for x in (outputs, leaves, incoming))
            names = tuple(f"g{at}" for at in range(len(leaves)))
            recorder.steps.append(Step(GRADIENT, Form.FUNCTION, args, (), names, after=True))
        return [*recorder.programs([*dict.fromkeys(returns)], plainer=True)]
    return []


def _prepared(subject: TargetSubject, plan: Plan, which: Run) -> tuple[Watch, Callable[[], None]]:
    """The process becomes as like plain Python's as it can, but that each run draws alike."""
    for node in plan.report.tree.body:  # torch's compilers read their variables when imported
        if isinstance(node, ast.Assign | ast.Expr) and ast.unparse(node).startswith("os.environ"):
            with suppress(Exception):
                exec(ast.unparse(node), {"os": os})
    target = load(plan.target).target if plan.target and isinstance(which, str) else None
    posted = None if which == "posted" and plan.compiles else Journal(plan.folder, "posted").read()
    path = plan.report.file
    watch = Watch(path, Journal(plan.folder, which), subject.heartbeat, posted)
    finish = Interception(watch, target, plan.target).call_the_exports
    linecache.cache[path] = 0, None, plan.report.text.splitlines(keepends=True), path
    faulthandler.enable(os.open(plan.folder / f"{which}.fault", os.O_WRONLY | os.O_CREAT))
    warnings.resetwarnings()
    multiprocessing.set_start_method(None, force=True)
    torch.set_num_threads(CORES)
    for seed in (torch.manual_seed, random.seed, np.random.seed):
        seed(0)
    subject.heartbeat.beat(0, 0)
    return watch, finish


def _executed(plan: Plan, finish: Callable[[], None]) -> Ending:
    path = plan.report.file
    if plan.home:
        os.chdir(plan.home)
    names = {"torch": torch, "math": math, MOVED: _moved}  # a snippet may leave out its imports
    error = run_as_main(lambda: compile(plan.report.tree, path, "exec"), [path], names)
    with suppress(Exception):  # the journal has it
        finish()
    frames = [*walk_tb(error.__traceback__)] if error else []
    own = [at for at, (frame, _) in enumerate(frames) if frame.f_code.co_filename == path]
    if not error or not own:
        return Ending("raised", repr(error)) if error else Ending("ran")
    homes = [frame.f_globals.get("__name__", "") for frame, _ in frames[own[-1] + 1 :]]
    line = frames[own[-1]][1]
    if isinstance(error, SystemExit):
        return Ending("exited", f"it exits with {error.code!r}", line)
    if isinstance(error, AssertionError) and all(home.startswith(_CHECKERS) for home in homes):
        return Ending("asserted", str(error).strip().partition("\n")[0], line)
    torchs = os.path.dirname(torch.__file__) + os.sep
    stack = traceback_of(error, lambda file: not (is_ours(file) or file.startswith(torchs)))
    return Ending("raised", stack, line)


def _moved(x: Any) -> Any:
    return x.clone() if isinstance(x, torch.Tensor) else x
