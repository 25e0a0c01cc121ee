"""Where in the user's code an op was called."""

import ast
import inspect
import linecache
import sys
import sysconfig
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from stridecheck.conformance.targets.faults import is_ours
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
    if where and where.end_lineno:
        with suppress(SyntaxError, ValueError):
            source = "".join(linecache.getlines(frame.f_code.co_filename))
            return Spelt.of(_calls(source).get((op, where.end_lineno, where.end_col_offset)))
    return Spelt()


@lru_cache(maxsize=8)
def _calls(source: str) -> dict[object, ast.Call]:
    """By their names, and where they end."""
    return {
        (node.func.attr, node.end_lineno, node.end_col_offset): node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    }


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
