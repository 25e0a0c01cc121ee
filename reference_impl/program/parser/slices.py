"""Which of a module's steps a call needs before it, and which carry its gradient after it."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from stridecheck.reference_impl.program.parser.tape import Entry, Tape
from stridecheck.reference_impl.program.parser.values import Var
from stridecheck.reference_impl.registry import BACKWARD


def needed(
    entries: list[Entry], wanted: Iterable[Var], kept: Collection[Entry | None]
) -> list[Entry]:
    """Those that make or change the `wanted` variables, or what a `kept` entry takes."""
    variables = list(wanted)
    keys = {var.key for var in variables}
    storages = {var.value.storage for var in variables if hasattr(var.value, "storage")}
    found = []
    for entry in reversed(entries):
        step = entry.step
        if entry.changes & storages or entry in kept or keys.intersection(step.results):
            found.append(entry)
            keys.update(step.operands)
            storages |= entry.storages
    return found[::-1]


def following(tape: Tape, index: int) -> list[Entry]:
    """The backward passes from one call's results, what they need, and the gradients they leave."""
    call = tape.calls[index]
    later = [entry for entry in tape.outer.entries if entry.calls_before == index + 1]
    reached, passes = {var.key for var in call.returns}, []
    for entry in later:
        if reached.intersection(entry.step.operands):
            reached.update(entry.step.results)
            passes += [entry] * (entry.step.op in BACKWARD)
    if not passes:
        return []
    upstream = needed(tape.outer.entries, call.inputs.values(), passes)
    storages = {storage for entry in upstream + call.entries for storage in entry.storages}
    kept = {*upstream}
    for entry in later[later.index(passes[0]) :]:
        if entry.step.op == "grad" and entry.storages & storages:
            kept.update(needed(later, [tape.variables[entry.step.operands[0]]], ()), [entry])
    return [entry for entry in later if entry in kept]


def move_into_call(tape: Tape, index: int, entries: list[Entry]) -> None:
    """Make them the end of the body. A tensor of the module's that they use becomes an input."""
    call = tape.block = tape.calls[index]
    own = {key for entry in entries for key in entry.step.results}
    call.captured |= {argument: parameter for parameter, argument in call.inputs.items()}

    def rename(key: str) -> str:
        return key if key in own else tape.local(tape.variables[key]).key

    for entry in entries:
        call.entries.append(replace(entry, step=entry.step.renamed(rename)._replace(after=True)))
    tape.block = tape.outer
