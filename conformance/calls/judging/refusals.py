"""Tell a function that turns a layout down on purpose from one that trips over it."""

import dis
import re
import sys
from collections.abc import Callable, Hashable, Iterator
from types import FrameType, TracebackType
from typing import Any

import torch

from stridecheck.conformance.calls.running.fakes import is_custom
from stridecheck.conformance.calls.state.references import is_theirs, is_users
from stridecheck.conformance.privacy import hide
from stridecheck.conformance.refusal_words import LAYOUT, VIEW
from stridecheck.conformance.torch_internals.ops import operator_of, qualified_name

_ASSERTS = re.compile(r"_check(_[a-z_]+)?|_assert|_new_static_assert")  # torch's and Triton's
_LAYERS = re.compile(r"torch\.(optim\.|nn\.(?!modules\.module$))")  # not what only calls `forward`
_FALLBACK = re.compile(
    r"fallback does(n't currently| not) support|^Expected Tensor but got None$|MathBitsFallback"
)
# Tracebacks and paths within a message, which may hold any word.
_NOT_THE_MESSAGE = re.compile(
    r"Traceback.*\n(?=[\w.]*Error)|Exception raised from.*|\S*/\S+/\S*", re.DOTALL
)
_FROM_TORCH_CHECK = ("RuntimeError", "ValueError", "NotImplementedError", "ArgumentError")


def is_deliberate(
    error: BaseException, own_op: str = "", again: Callable[[], Any] | None = None
) -> bool:
    """Whether it is from an `assert`, a `raise` or a `TORCH_CHECK` of the function's own. For one
    of PyTorch's ops, named `own_op`, only the wording can tell that from a slip. `again` makes the
    call once more."""
    error = _unwrapped(error)
    stack = list(_stack(error.__traceback__))
    theirs = [at for at, entry in enumerate(stack) if is_users(entry.tb_frame)]
    said = _is_about_layout(error)
    if type(error) is torch.jit.Error or type(error).__name__ == "CompileTimeAssertionFailure":
        return True  # from a `raise` in TorchScript, or `tl.static_assert`
    if not stack:
        return False
    last = stack[-1]
    op = _package(last.tb_frame) == "torch" and operator_of(last.tb_frame.f_locals.get("self"))
    # TorchScript and the compiler hide which op raised, but a view's message tells.
    if VIEW.search(str(error)) or (op and not is_custom(op)):
        name = qualified_name(op).partition("::")[2] if op else "view"
        return said and not theirs and own_op.strip("_").startswith(name.strip("_"))
    if dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] != "RAISE_VARARGS":
        if type(error).__name__ not in _FROM_TORCH_CHECK:
            return False
        home = _failing_builtin(last, again) if again and is_users(last.tb_frame) else None
        return bool(op) or (is_theirs(home) if home else said)
    helpers = stack[theirs[-1] + 1 :] if theirs else stack
    if all(_ASSERTS.fullmatch(entry.tb_frame.f_code.co_name) for entry in helpers):
        return True
    if last.tb_frame.f_globals.get("__name__") == "triton.runtime.interpreter":
        return False  # a GPU would not have looked
    return said and (not theirs or _package(last.tb_frame) != "torch")


def is_from_torch(error: BaseException) -> bool:
    """As when one of its ops or layers turns some shapes down."""
    *_, last = _stack(error.__traceback__)
    return type(error) is RuntimeError or _package(last.tb_frame) == "torch"


def layer_that_refused(error: BaseException) -> str:
    """The function of `torch.nn` or `torch.optim` that has turned a layout down, if one has."""
    if not _is_about_layout(error):
        return ""
    for frame in reversed([entry.tb_frame for entry in _stack(error.__traceback__)]):
        if is_users(frame):
            break
        if _LAYERS.match(str(frame.f_globals.get("__name__"))):
            return frame.f_code.co_qualname
    return ""


def site_of(error: BaseException | None) -> Hashable:
    """The way through the function's own code to where it raised."""
    stack = _stack(_unwrapped(error).__traceback__ if error else None)
    return error and (type(error), *(_place(entry) for entry in stack if is_users(entry.tb_frame)))


def _place(entry: TracebackType) -> Hashable:
    """In the source: once code is warm, Python makes a call from another instruction."""
    code = entry.tb_frame.f_code
    return code.co_filename, code.co_qualname, [*code.co_positions()][entry.tb_lasti // 2]


def _failing_builtin(at: TracebackType, again: Callable[[], Any]) -> str | None:
    """The module of the built-in function that raises there, if Python is told of it."""
    homes = []

    def note(frame: FrameType, event: str, callee: Any) -> None:
        if event == "c_exception" and frame.f_code is at.tb_frame.f_code:
            homes.append(callee.__module__ or type(callee.__self__).__module__)

    if sys.getprofile() is None:  # another profiler could not be put back
        sys.setprofile(note)
        try:
            again()
        finally:
            sys.setprofile(None)
    return homes[-1] if homes else None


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


def _is_about_layout(error: BaseException) -> bool:
    return bool(LAYOUT.search(_NOT_THE_MESSAGE.sub("", str(error))))


def _unwrapped(error: BaseException) -> BaseException:
    while inner := error.__cause__ or error.__context__:
        if repr(inner) not in str(error) and not (str(inner) and str(inner) in str(error)):
            break
        error = inner
    return error


def _stack(entry: TracebackType | None) -> Iterator[TracebackType]:
    while entry:
        yield entry
        entry = entry.tb_next


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
