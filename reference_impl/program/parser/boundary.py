"""Find the function that marks the boundary, and put a tape together as a Program."""

import ast
from collections.abc import Iterable
from dataclasses import replace

from stridecheck.reference_impl.program.data import Program, Step
from stridecheck.reference_impl.program.parser.slices import following, move_into_call, needed
from stridecheck.reference_impl.program.parser.source import Misread
from stridecheck.reference_impl.program.parser.tape import Block, Entry, Marks, Tape
from stridecheck.reference_impl.program.validate import is_variable
from stridecheck.reference_impl.registry import Family, family_of
from stridecheck.reference_impl.storage import Storage

__all__ = ["Marks", "assemble", "find_marks", "goes_on_after_the_call", "named_entries"]


def find_marks(nodes: list[ast.AST]) -> Marks:
    calls = [node for node in nodes if type(node) is ast.Call]
    if any(map(_is_compile, nodes)):
        compiled = [call.args[0] for call in calls if call.args and _is_compile(call.func)]
        names = (node.id for node in compiled if type(node) is ast.Name)
        return Marks(True, frozenset([*names, "forward"]))
    methods = {method for node in nodes if type(node) is ast.ClassDef for method in node.body}
    functions = [node for node in nodes if type(node) is ast.FunctionDef and node not in methods]
    defined = {function.name for function in functions}
    inside = {
        line for f in (*functions, *methods) for line in range(f.lineno, (f.end_lineno or 0) + 1)
    }
    candidates = [
        (call.end_lineno, call.end_col_offset, call.func.id)
        for call in calls
        if type(call.func) is ast.Name and call.func.id in defined and call.lineno not in inside
    ]
    if functions and not candidates:
        name = functions[0].name
        raise Misread(functions[0].lineno, f"{name} is never called; call it with its inputs")
    return Marks(False, frozenset([max(candidates)[2]] if candidates else []))


def _is_compile(node: ast.AST) -> bool:
    name = getattr(node, "attr", None) or getattr(node, "id", None)
    return name == "compile" or (type(node) is ast.alias and node.name == "compile")


def goes_on_after_the_call(tape: Tape) -> bool:
    if not tape.calls:
        return False
    after = {entry for entry in tape.outer.entries if entry.calls_before == len(tape.calls)}
    return not all(e.only_shown for e in after.difference(following(tape, len(tape.calls) - 1)))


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
        if tape.marks.compiles and not tape.end:
            raise Misread(tape.line, "the compiled function is never called")
        return Program(body=_steps(tape.outer.entries, _block_names(tape, tape.outer)))
    if tape.end in tape.outer.entries and tape.end.calls_before:
        calls = calls[: tape.end.calls_before]  # Python never gets to the others
    endings = [following(tape, index) for index in range(len(calls))]
    for index, entries in enumerate(endings):
        move_into_call(tape, index, entries)
    setup = _setup(tape, calls, {entry for entries in endings for entry in entries})
    outer = _final_names(tape, _results(setup))
    first = _function(tape, calls[0])
    for call in calls[1:]:
        _check_same(first, _function(tape, call), calls[0], call)
    inputs = [tuple(outer[var.key] for var in call.inputs.values()) for call in calls]
    same_count = tuple(names for names in inputs if len(names) == len(first.params))
    return replace(first, setup=_steps(setup, outer), calls=same_count)


def _function(tape: Tape, call: Block) -> Program:
    names = _block_names(tape, call)
    return Program(
        params=tuple(names[var.key] for var in call.inputs),
        body=_steps(call.entries, names),
        returns=tuple(names[var.key] for var in call.returns),
    )


def _check_same(first: Program, later: Program, first_call: Block, call: Block) -> None:
    if call.function != first_call.function:
        raise Misread(call.line, "a case compiles one function, and this is a second")
    # Comparing the text tells 1 from True, and takes NaN to be itself.
    if not (call.cut_short or first_call.cut_short) and repr(first) != repr(later):
        raise Misread(
            call.line,
            f"this call takes other steps than the one on line {first_call.line}, since a size or"
            " a number differs; make it a case of its own",
        )


def _setup(tape: Tape, calls: list[Block], moved: set[Entry]) -> list[Entry]:
    """The steps that come before the last call. They will all run before the first."""
    entries = [entry for entry in tape.outer.entries if entry.calls_before < len(calls)]
    if tape.marks.compiles:  # without what no input depends on, such as a report's own eager run
        entries = needed(
            entries, (var for call in calls for var in call.inputs.values()), [tape.end]
        )
    else:
        entries = [entry for entry in entries if entry not in moved]
        entries = [e for e in entries if not (e.calls_before and e.only_shown) or e.step.mutates]
    touched: set[Storage] = set()
    written: set[Storage] = set()
    restrided: set[Storage] = set()
    passed = 0
    for entry in entries:
        for earlier in (e for call in calls[passed : entry.calls_before] for e in call.entries):
            touched |= earlier.storages
            in_place = family_of(earlier.step.op) is Family.RESTRIDE
            (restrided if in_place else written).update(earlier.changes)
        passed = entry.calls_before
        only_views = family_of(entry.step.op) is Family.VIEW and len(entry.storages) == 1
        if (
            any(tape.variables[key].block is not tape.outer for key in entry.step.operands)
            or entry.storages & restrided
            or (entry.storages & written and not only_views)
            or entry.changes & touched
        ):
            message = "this step must follow an earlier call; a case builds all its inputs first"
            raise Misread(entry.line, message)
    return entries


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
