"""Where in the user's code an op was called."""

import ast
import inspect
import linecache
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from traceback import walk_stack
from types import FrameType
from typing import Any, NamedTuple

from stridecheck.conformance.targets.faults import is_ours
from stridecheck.conformance.torch_internals.modes import WRAP_OPS
from stridecheck.reference_impl.explain.spelling import Spelt

# These only pass on what they are asked for, so the line that asked is the one to name.
_GO_BETWEENS = ("torch", "einops", "opt_einsum")
_PYTHONS = (sysconfig.get_path("stdlib"), "<frozen ")


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        path = Path(self.file)
        with suppress(ValueError, OSError):
            path = path.relative_to(Path.cwd())
        return f"{path}:{self.line}"

    @property
    def source(self) -> str:
        return linecache.getline(*self).strip()


class Step(NamedTuple):
    op: str  # empty if a tensor was first met here, already laid out
    place: Place
    caller: Place | None = None  # if `place` is in an installed package: the line that led there


def users_frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and not _is_users(frame):
        frame = frame.f_back
    return frame


def step_here(op: str) -> Step:
    frame = users_frame()
    outer: FrameType | None = frame
    while outer and (_is_installed(outer.f_code.co_filename) or not _is_users(outer)):
        outer = outer.f_back
    return Step(op, _place(frame), _place(outer) if outer and outer is not frame else None)


def spelt_in(frame: FrameType, op: str) -> Spelt:
    """How the code spells the call of `op` that it is making, if it calls that op itself."""
    where = inspect.getframeinfo(frame, 0).positions
    end = where and (where.end_lineno, where.end_col_offset)
    nodes = written_at(Place(frame.f_code.co_filename, (end and end[0]) or 0), op)
    return Spelt.of(next((n for n in nodes if (n.end_lineno, n.end_col_offset) == end), None))


def written_at(place: Place, op: str) -> list[ast.expr]:
    """The uses of `op` that span that line."""
    nodes = _nodes("".join(linecache.getlines(place.file))).get(op, [])
    return [node for node in nodes if node.lineno <= place.line <= node.end_lineno]


def is_checked_at(asked: Place, raised: Place) -> bool:
    """Whether an `assert`, or an `if` that raises, tests at one and fails at the other."""
    for node in _nodes("".join(linecache.getlines(asked.file))).get("", []):
        last = getattr(node, "body", [node])[0]
        if node.lineno <= asked.line <= node.test.end_lineno and asked.file == raised.file:
            return bool(last.lineno <= raised.line <= last.end_lineno)
    return False


@lru_cache(maxsize=8)
def _nodes(source: str) -> dict[str, list[Any]]:
    """By the name of their op. Those with none are checks."""
    found: dict[str, list[Any]] = defaultdict(list)
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Call(ast.Attribute(_, name)) | ast.Attribute(_, "T" | "mT" | "H" as name):
                    found[name].append(node)
                case ast.Subscript():
                    found["indexing"].append(node)
                case ast.Assert() | ast.If(body=[ast.Raise()]):
                    found[""].append(node)
    return found


def package_within(step: Step) -> str:
    """The package whose own code calls the op, if the user's does not."""
    frames = (frame for frame, _ in walk_stack(None) if not is_ours(frame.f_code.co_filename))
    caller = next(frame for frame in frames if frame.f_globals.get("__name__") not in WRAP_OPS)
    is_theirs = step.caller or not _is_users(caller)
    return str(caller.f_globals.get("__name__")).partition(".")[0] if is_theirs else ""


def users_variables() -> Iterator[tuple[str, Any]]:
    """The nearest first."""
    for frame, _ in walk_stack(None):
        if _is_users(frame) and not _is_installed(frame.f_code.co_filename):
            yield from [*frame.f_locals.items(), *frame.f_globals.items()]


def _place(frame: FrameType) -> Place:
    return Place(frame.f_code.co_filename, frame.f_lineno)


def _is_users(frame: FrameType) -> bool:
    return _is_users_module(frame.f_globals.get("__name__"), frame.f_code.co_filename)


@lru_cache(maxsize=4096)
def _is_users_module(name: object, filename: str) -> bool:
    pythons = filename.startswith(_PYTHONS) and not _is_installed(filename)
    return not (pythons or is_ours(filename)) and str(name).partition(".")[0] not in _GO_BETWEENS


def _is_installed(filename: str) -> bool:
    return "site-packages" in filename or "dist-packages" in filename
