"""From text as people paste it to a syntax tree.

Lines that are not code are blanked, never removed, so that line numbers stay true.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

from stridecheck.reference_impl.errors import BadInput, NotPython
from stridecheck.reference_impl.limits import MAX_STEPS
from stridecheck.reference_impl.program.parser.values import beyond_a_case

MAX_CHARACTERS = 1_500_000
MAX_LINES = 5 * MAX_STEPS  # a guarded step takes four
MAX_STATEMENTS = MAX_STEPS + 2000
MAX_COMMAS = 10 * MAX_STEPS

_STATEMENT = re.compile(r"^[ \t]*+(?!try:|except\b|pass\b|#|$)|;(?=.)", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # copied from a terminal
_FENCE = re.compile(r"\s*(?:```+|~~~+)\s*([\w+-]*)[^`]*$")
_PYTHON = ("python", "py", "python3", "pycon", "ipython")
_PROMPT = re.compile(r"\s*(?:>>>|In \[\d+\]:) ?")
_CONTINUATION = re.compile(r"\s*\.\.\.:?(?: |$)")
_CODE = re.compile(r"\s*(?:import |from \S+ import |def |[\w, ]+=|[\w.]+[(\[])")

_ALLOWED = (
    *(ast.Module, ast.Import, ast.ImportFrom, ast.alias, ast.Pass, ast.Expr, ast.Assert),
    *(ast.Assign, ast.AnnAssign, ast.AugAssign, ast.If, ast.With, ast.withitem),
    *(ast.Try, ast.ExceptHandler, ast.FunctionDef, ast.Lambda, ast.arguments, ast.arg, ast.Return),
    *(ast.Constant, ast.Name, ast.Attribute, ast.Call, ast.keyword, ast.Starred, ast.Subscript),
    *(ast.Slice, ast.Tuple, ast.List, ast.JoinedStr, ast.FormattedValue, ast.IfExp),
    *(ast.For, ast.Break, ast.Continue, ast.ListComp, ast.GeneratorExp, ast.comprehension),
    ast.Delete,
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare),
    *(ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
)
_CALLED = {
    ast.While: "a `while` loop",
    ast.ClassDef: "a class",
    ast.Dict: "a dict",
    ast.Raise: "`raise`",
}
_OUT_OF_SCOPE = re.compile(
    r"(?P<sparse>(to_)?sparse(_\w+)?|to_dense|coalesce)|(?P<nested>nested|(as_)?nested_tensor|jagged)"
    r"|(?P<quantised>(de)?quantize\w*|quantization|qu?int\d\w*|int_repr)"
)


class _Misread(Exception):
    """What is wrong with one line."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def python_in(text: str, origin: str) -> tuple[ast.Module, str]:
    """The code in some text, as a tree and as source."""
    try:
        return _python_in(text)
    except _Misread as error:
        raise NotPython(f"{origin}:{error.line}: {error}") from None


def checked_tree(text: str, origin: str) -> tuple[ast.Module, list[ast.AST]]:
    """And all its nodes. Each is looked at, since code that is never reached is never walked."""
    tree, _ = python_in(text, origin)
    nodes = list(ast.walk(tree))
    for line, fault in sorted(_faults(nodes))[:1]:
        raise BadInput(f"{origin}:{line}: {fault}")
    return tree, nodes


def _python_in(text: str) -> tuple[ast.Module, str]:
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
    text = _COLOUR.sub("", text)
    _check_size(text)
    lines = text.split("\n")
    try:
        return _parse(text), text
    except _Misread:
        tidy = _dedented(_without_prompts(_inside_fences(lines)))
        if tidy == lines:
            raise
        return _parse("\n".join(tidy)), "\n".join(tidy)


def _check_size(text: str) -> None:
    """Python's own parser takes seconds over a large file, so measure it first."""

    def refuse(at: int, limit: str) -> _Misread:
        return _Misread(text.count("\n", 0, at) + 1, f"the source is past the limit of {limit}")

    for pattern, most, what in (
        (_STATEMENT, MAX_STATEMENTS, f"lines of code (a case has up to {MAX_STEPS:,} steps)"),
        (re.compile("\n"), MAX_LINES, "lines"),
        (re.compile(","), MAX_COMMAS, "commas"),
    ):
        if excess := next(islice(pattern.finditer(text), most, None), None):
            raise refuse(excess.start(), f"{most:,} {what}")
    if len(text) > MAX_CHARACTERS:
        raise refuse(MAX_CHARACTERS, f"{MAX_CHARACTERS:,} characters")


def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError as error:
        raise _Misread(error.lineno or 1, f"not valid Python: {error.msg}") from None
    except ValueError:
        raise _Misread(1, "not valid Python: it holds characters that are not text") from None
    except (RecursionError, MemoryError):
        longest = max(enumerate(text.split("\n"), 1), key=lambda line: len(line[1]))
        raise _Misread(longest[0], "the code is nested too deeply") from None


def _inside_fences(lines: list[str]) -> list[str]:
    """Keep the blocks that are marked as Python or, if none is, the unmarked ones."""
    languages: list[str | None] = []
    language = None
    for line in lines:
        fence = _FENCE.match(line)
        languages.append(None if fence else language)
        if fence:
            language = fence[1].lower() if language is None else None
    found = {language for language, line in zip(languages, lines) if line.strip()} - {None}
    if not found:
        return ["" if _FENCE.match(line) else line for line in lines]
    wanted = found.intersection(_PYTHON) or found.intersection([""]) or found
    return [line if language in wanted else "" for language, line in zip(languages, lines)]


def _without_prompts(lines: list[str]) -> list[str]:
    """In a transcript, a line with no prompt is output, unless it is code before the first."""
    if not any(map(_PROMPT.match, lines)):
        return lines
    kept = []
    started = typing = False
    for number, line in enumerate(lines, 1):
        prompt = _PROMPT.match(line) or (_CONTINUATION.match(line) if typing else None)
        if prompt:
            kept.append(line[prompt.end() :])
        elif not started and _CODE.match(line):
            kept.append(line.strip())
        elif re.match(r"\s*[\w, ]+ = \w+[.\[]", line):
            raise _Misread(number, "is this code or output? Other lines have a >>> prompt")
        else:
            kept.append("")
        started = started or bool(prompt)
        typing = bool(prompt) or (typing and not line.strip())
    return kept


def _dedented(lines: list[str]) -> list[str]:
    code = (line for line in lines if line.strip() and not line.lstrip().startswith("#"))
    first = next(code, "")
    margin = first[: len(first) - len(first.lstrip())]
    return [line.removeprefix(margin) for line in lines]


def _faults(nodes: list[Any]) -> Iterator[tuple[int, str]]:
    for node in nodes:
        name = node.attr if type(node) is ast.Attribute else ""
        if not isinstance(node, _ALLOWED) and hasattr(node, "lineno"):
            what = _CALLED.get(type(node), f"this kind of Python ({type(node).__name__})")
            yield node.lineno, str(beyond_a_case(what))
        elif name.startswith("__") and name != "__version__":
            yield node.lineno, str(beyond_a_case(f".{name}"))
        elif name and (found := _OUT_OF_SCOPE.fullmatch(name)):
            yield node.lineno, f"{found.lastgroup} tensors are out of scope: they are not dense"
