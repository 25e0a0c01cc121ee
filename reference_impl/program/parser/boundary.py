"""Find the function that marks the boundary, and put a tape together as a Program."""

import ast
from collections.abc import Iterable
from dataclasses import replace

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.data import Program, Step
from stridecheck.reference_impl.program.parser.tape import Block, Entry, Tape
from stridecheck.reference_impl.program.validate import is_variable
from stridecheck.reference_impl.registry import BACKWARD

_INPUTS_FIRST = "this must follow an earlier call; a case builds all its inputs first"


def called_last(nodes: list[ast.AST], origin: str) -> str | None:
    """Of the functions that the code defines, and outside them. To compile one is to call it."""
    functions = [node for node in nodes if type(node) is ast.FunctionDef]
    inside = {line for f in functions for line in range(f.lineno, (f.end_lineno or 0) + 1)}
    defined = {function.name for function in functions}
    uses = {node for node in nodes if type(node) is ast.Name and node.id in defined}
    if functions and not uses:
        first = functions[0]
        raise BadInput(f"{origin}:{first.lineno}: {first.name} is never called; give it inputs")
    calls = [c for c in nodes if type(c) is ast.Call and c.lineno not in inside]
    for call in (c for c in calls if is_compile(c.func) and uses.intersection(c.args[:1])):
        return ast.unparse(call.args[0])
    calls = [call for call in calls if call.func in uses]
    last = max(calls, key=lambda call: (call.end_lineno, call.end_col_offset), default=None)
    return ast.unparse(last.func) if last else None


def is_compile(node: ast.AST) -> bool:
    return "compile" in (getattr(node, key, None) for key in ("attr", "id"))


def goes_on_after_the_call(tape: Tape) -> bool:
    after = _after(tape, len(tape.calls)) if tape.calls else []
    return bool(after) and not _has_a_backward_pass(after)


def _after(tape: Tape, calls: int) -> list[Entry]:
    """The module's steps between two calls, unless all are only there to be shown."""
    entries = [entry for entry in tape.outer.entries if entry.calls_before == calls]
    return entries if any(not entry.only_shown or entry.step.mutates for entry in entries) else []


def _has_a_backward_pass(entries: list[Entry]) -> bool:
    return any(entry.step.op in BACKWARD for entry in entries)


def named_entries(tape: Tape) -> list[Entry]:
    """The module's steps up to the one that ends it, with their final names."""
    entries = tape.outer.entries
    if tape.end:
        entries = entries[: entries.index(tape.end) + 1]
    names = _final_names(tape, _results(entries))
    return [replace(entry, step=entry.step.renamed(names.__getitem__)) for entry in entries]


def assemble(tape: Tape) -> Program:
    calls = tape.calls
    if not calls:
        return Program(body=_steps(tape.outer.entries, _block_names(tape, tape.outer)))
    if tape.end in tape.outer.entries and tape.end.calls_before:
        calls = calls[: tape.end.calls_before]  # Python never gets to the others
    setup = [entry for entry in tape.outer.entries if not entry.calls_before]
    for count, call in enumerate(calls, 1):
        if _has_a_backward_pass(after := _after(tape, count)):
            _move_into(tape, call, after)
        elif after and count < len(calls):  # they may come first if nothing is written
            made = {*_results(setup + after)}
            writes = any(entry.step.mutates for entry in after + call.entries)
            if writes or not all(made.issuperset(entry.step.operands) for entry in after):
                raise tape.placed(BadInput(_INPUTS_FIRST), after[0].line)
            setup += after
    outer, first = _final_names(tape, _results(setup)), _function(tape, calls[0])
    for call in calls:
        if not outer.keys() >= {var.key for var in call.inputs.values()}:
            raise tape.placed(BadInput(_INPUTS_FIRST), call.line)
        # Comparing the text tells 1 from True, and takes NaN to be itself.
        if not tape.end and repr(first) != repr(_function(tape, call)):
            why = f"this call takes other steps than the one on line {calls[0].line}"
            raise tape.placed(BadInput(f"{why}; make it a case of its own"), call.line)
    inputs = [tuple(outer[var.key] for var in call.inputs.values()) for call in calls]
    same_count = tuple(names for names in inputs if len(names) == len(first.params))
    return replace(first, setup=_steps(setup, outer), calls=same_count)


def _move_into(tape: Tape, call: Block, entries: list[Entry]) -> None:
    """Make them the end of the body. A tensor of the module's that they use becomes an input."""
    tape.block, own = call, {*_results(entries)}
    call.captured |= {argument: parameter for parameter, argument in call.inputs.items()}

    def rename(key: str) -> str:
        return key if key in own else tape.local(tape.variables[key]).key

    call.entries += [replace(e, step=e.step.renamed(rename)._replace(after=True)) for e in entries]


def _function(tape: Tape, call: Block) -> Program:
    names = _block_names(tape, call)
    return Program(
        params=tuple(names[var.key] for var in call.inputs),
        body=_steps(call.entries, names),
        returns=tuple(names[var.key] for var in call.returns),
    )


def _steps(entries: Iterable[Entry], names: dict[str, str]) -> tuple[Step, ...]:
    return tuple(entry.step.renamed(names.__getitem__) for entry in entries)


def _results(entries: Iterable[Entry]) -> list[str]:
    return [key for entry in entries for key in entry.step.results]


def _block_names(tape: Tape, block: Block) -> dict[str, str]:
    return _final_names(tape, [*(var.key for var in block.inputs), *_results(block.entries)])


def _final_names(tape: Tape, keys: list[str]) -> dict[str, str]:
    """The first variable to bear a name keeps it. Later ones are x_2, x_3; nameless ones t1, t2."""
    hints = {key: tape.variables[key].hint for key in keys}
    wanted = set(hints.values())
    unclaimed = set(filter(is_variable, wanted))
    counts: dict[str, int] = {}
    names = {}
    for key, hint in hints.items():
        if hint and hint in unclaimed:
            unclaimed.remove(hint)
            names[key] = hint
            continue
        stem = f"{hint}_" if hint and is_variable(f"{hint}_") else "t"
        while key not in names or names[key] in wanted:
            counts[stem] = counts.get(stem, int(stem != "t")) + 1
            names[key] = f"{stem}{counts[stem]}"
    return names
