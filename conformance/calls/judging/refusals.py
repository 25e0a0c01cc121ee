"""Tell a function that turns a layout down on purpose from one that trips over it."""

import ast
import dis
import linecache
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import FrameType, TracebackType

from stridecheck.conformance.calls.running.steady import Steady
from stridecheck.conformance.privacy import hide
from stridecheck.conformance.refusal_words import LAYOUT, VIEW

_QUESTIONS = re.compile(
    r"\.(is_\w+|stride|storage_offset|data_ptr|dim_order|size|dim|numel|element_size)"
    r"|len|all|any|tuple|list|zip|max|min|sorted|enumerate"
)
_ASSERTS = re.compile(r"_check(_[a-z_]+)?|_assert")  # torch's, for others to use
_FALLBACK = re.compile(
    r"fallback does(n't currently| not) support|^Expected Tensor but got None$|MathBitsFallback"
)
# Tracebacks and paths within a message, which may hold any word.
_NOT_THE_MESSAGE = re.compile(
    r"Traceback.*\n(?=[\w.]*Error)|Exception raised from.*|\S*/\S+/\S*", re.DOTALL
)
_FROM_TORCH_CHECK = ("RuntimeError", "ValueError", "NotImplementedError", "ArgumentError")


def is_refusal(error: BaseException, own_op: str) -> bool:
    """Whether it is from an `assert`, a `raise` or a `TORCH_CHECK` of the function's own, and its
    message or its condition speaks of layout. `own_op` is its name, if it is one of PyTorch's."""
    while (inner := error.__cause__ or error.__context__) and _only_wraps(error, inner):
        error = inner
    stack = list(_stack(error.__traceback__))
    theirs = [entry for entry in stack if _package(entry.tb_frame) not in ("torch", "stridecheck")]
    said = bool(LAYOUT.search(_NOT_THE_MESSAGE.sub("", str(error))))
    last = stack[-1] if stack else None
    # TorchScript and the compiler hide which op raised, but a view's message tells.
    if op := _failing_aten_op(stack) or ("view" if VIEW.search(str(error)) else None):
        return said and not theirs and own_op.strip("_").startswith(op.strip("_"))
    if last is None or not _raises(last):
        native = type(error).__name__ in _FROM_TORCH_CHECK
        return said and native and not re.search("numpy|ndarray", str(error))
    if not theirs:
        return said
    if last is not theirs[-1] and not _ASSERTS.fullmatch(last.tb_frame.f_code.co_name):
        return False
    return said or any(LAYOUT.search(text) for text in _conditions(theirs))


def writes_to_overlap(error: BaseException) -> bool:
    """torch's own refusal to write to an expanded tensor."""
    return "refers to a single memory location" in str(error)


def is_from_a_lazy_bits_fallback(error: BaseException) -> bool:
    """PyTorch resolves lazy bits around an op that does not know them. For one that writes to its
    arguments, that fails whatever the op does."""
    return bool(_FALLBACK.search(str(error)))


def described(error: BaseException) -> str:
    return hide(f"{type(error).__name__}: {error}")


def gist(error: BaseException) -> str:
    return described(error).strip().partition("\n")[0][:120]


def _only_wraps(error: BaseException, inner: BaseException) -> bool:
    return repr(inner) in str(error) or (bool(str(inner)) and str(inner) in str(error))


def _stack(entry: TracebackType | None) -> Iterator[TracebackType]:
    while entry:
        yield entry
        entry = entry.tb_next


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _raises(entry: TracebackType) -> bool:
    return dis.opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"


def _failing_aten_op(stack: list[TracebackType]) -> str | None:
    for entry in reversed(stack):
        if entry.tb_frame.f_code is Steady.run.__code__:
            op = entry.tb_frame.f_locals["op"]
            return str(op.overloadpacket.__name__) if op.namespace == "aten" else None
        if _package(entry.tb_frame) not in ("torch", "stridecheck"):
            break
    return None


def _conditions(stack: list[TracebackType]) -> Iterator[str]:
    """What led to the raise. If a helper was only handed a flag, its caller is asked too."""
    for entry in reversed(stack):
        code = entry.tb_frame.f_code
        source = "".join(linecache.getlines(code.co_filename, entry.tb_frame.f_globals))
        around: list[ast.AST] = []
        with suppress(SyntaxError, ValueError):
            around = [node for node in ast.walk(ast.parse(source)) if _holds(node, entry.tb_lineno)]
        functions = [node for node in around if isinstance(node, ast.FunctionDef)]
        if not around:  # there is no source, so any name in the function may be the condition's
            yield from code.co_names
            return
        inside = around[around.index(functions[-1]) :] if functions else around
        branches = [node.test for node in inside if isinstance(node, ast.If)]
        raising = [node for node in inside if isinstance(node, ast.Assert | ast.Raise)]
        statement = (raising or inside)[-1]
        tests: Sequence[ast.AST] = (
            [statement.test] if isinstance(statement, ast.Assert) else branches[-1:]
        )
        if not isinstance(statement, ast.Assert | ast.Raise):
            tests = [statement]
        yield from map(ast.unparse, tests)
        names = {node.id for test in tests for node in ast.walk(test) if isinstance(node, ast.Name)}
        yield from _definitions(inside[0], names)
        if all(_only_asks(test) for test in tests):  # of shapes, in a branch that is about layout
            yield from map(ast.unparse, branches)
        if any(isinstance(n, ast.Call | ast.Attribute) for test in tests for n in ast.walk(test)):
            return


def _holds(node: ast.AST, line: int) -> bool:
    return isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0)


def _definitions(scope: ast.AST, names: set[str]) -> Iterator[str]:
    """The questions about tensors whose answers these variables hold."""
    for node in ast.walk(scope):
        if isinstance(node, ast.Assign | ast.For):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            value = node.value if isinstance(node, ast.Assign) else node.iter
            bound = {n.id for t in targets for n in ast.walk(t) if isinstance(n, ast.Name)}
            if bound & names and _only_asks(value):
                yield ast.unparse(value)


def _only_asks(expression: ast.AST) -> bool:
    """Whether it reads no element: `x.stride(0) % 8` does not, and `kernel(x.stride(0))` may."""
    calls = [node.func for node in ast.walk(expression) if isinstance(node, ast.Call)]
    names = [f".{c.attr}" if isinstance(c, ast.Attribute) else ast.unparse(c) for c in calls]
    return all(_QUESTIONS.fullmatch(name) for name in names)
