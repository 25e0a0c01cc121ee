"""Read a call from the frame that it has just begun."""

import dis
from inspect import (
    CO_ASYNC_GENERATOR,
    CO_COROUTINE,
    CO_GENERATOR,
    CO_NEWLOCALS,
    CO_VARARGS,
    CO_VARKEYWORDS,
)
from types import CellType, FrameType, FunctionType
from typing import Any


def arguments(
    fn: FunctionType, variables: dict[str, Any], by_position: bool = False
) -> tuple[list[Any], dict[str, Any]]:
    """As they were given. Defaults are left out, since a copy of one may not do."""
    code = fn.__code__
    count, named = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
    names, rest = code.co_varnames[:named], list(code.co_varnames[named:])
    more = variables.get(rest.pop(0), ()) if code.co_flags & CO_VARARGS else ()
    keywords = variables.get(rest[0], {}) if code.co_flags & CO_VARKEYWORDS else {}
    defaults = dict(zip(names[:count][::-1], (fn.__defaults__ or ())[::-1]))
    defaults |= fn.__kwdefaults__ or {}
    values = {name: variables.get(name) for name in names}
    omitted = {name for name in defaults if values[name] is defaults[name]}
    if by_position and not more:
        count = max((at + 1 for at in range(count) if names[at] not in omitted), default=0)
    elif not more:
        optional = range(code.co_posonlyargcount, count)
        count = next((at for at in optional if names[at] in omitted), count)
    kwargs = {name: values[name] for name in names[count:] if name not in omitted}
    return [*map(values.get, names[:count]), *more], kwargs | keywords


def function_of(frame: FrameType) -> FunctionType | None:
    """One like that which it runs, unless that is a method, a module or a comprehension."""
    code = frame.f_code
    named = code.co_name == "<lambda>" or not code.co_name.startswith(("<", "__"))
    is_method = "." in code.co_qualname.rpartition("<locals>.")[2]
    if not named or is_method or not code.co_flags & CO_NEWLOCALS:
        return None
    cells = tuple(CellType(frame.f_locals.get(name)) for name in code.co_freevars)
    return FunctionType(code, frame.f_globals, closure=cells)


def resumes(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR))


def is_returning(frame: FrameType) -> bool:
    """As opposed to raising."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_")


def is_doctest(frame: FrameType) -> bool:
    """It runs under the name of the module that it documents."""
    return frame.f_code.co_filename.startswith("<doctest ")
