"""A program as JSON. docs/cases.md describes the format."""

import math
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.limits import MAX_NESTING
from stridecheck.reference_impl.program.beyond import Beyond
from stridecheck.reference_impl.program.data import Const, Program, Ref, Step
from stridecheck.reference_impl.program.validate import check_program, check_step_count
from stridecheck.reference_impl.registry import Form
from stridecheck.reference_impl.text import brief, check_format, unknown

FORMAT = 2  # it only adds to format 1: ops that have no rule, gradients, and a case of a call

_FLAGS = ("guarded", "no_grad", "after")
_STEP_KEYS = ("op", "form", "args", "kwargs", "result", *_FLAGS)
_JSON_NAMES = {list: "an array", dict: "an object", str: "a string", bool: "true or false"}


def to_json(program: Program, ran_before: Sequence[Program] = ()) -> dict[str, Any]:
    earlier = {"ran_before": [*map(to_json, ran_before)]} if ran_before else {}
    return {
        "format": FORMAT,
        "setup": [_step_to_json(step) for step in program.setup],
        "params": list(program.params),
        "body": [_step_to_json(step) for step in program.body],
        "returns": list(program.returns),
        "calls": [list(call) for call in program.calls],
        **earlier,
    }


def _step_to_json(step: Step) -> dict[str, Any]:
    data = {"op": step.op, "form": step.form.value, "args": _encode(step.args)}
    if step.kwargs:
        data["kwargs"] = {key: _encode(value) for key, value in step.kwargs}
    if step.result is not None:
        data["result"] = step.result if isinstance(step.result, str) else list(step.result)
    return data | {flag: True for flag in _FLAGS if getattr(step, flag)}


def _encode(value: Any) -> Any:
    match value:
        case Ref(name):
            return name
        case Const(name):
            return f"torch.{name}"
        case tuple():
            return [_encode(item) for item in value]
        case list():
            return {"list": [_encode(item) for item in value]}
        case slice():
            return {"slice": _encode((value.start, value.stop, value.step))}
        case complex():
            return {"complex": _encode((value.real, value.imag))}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case str():
            return {"str": value}
    return "..." if value is Ellipsis else value


def from_json(data: Any, origin: str = "case", *, beyond: Beyond | None = None) -> Program:
    """The program that `data` holds, checked in full. Other top-level keys are left alone."""
    check_format(data, "case", FORMAT, origin)
    if data["format"] > 1 and "trial" in data:
        file = str(data.get("file"))
        source = ["torch", "--target", file[9:]] if file.startswith("torch on ") else [file]
        command = shlex.join(["stridecheck", "check", *source, "--only", origin])
        command = str(data.get("replay", command))  # if a test made the call
        raise BadInput(f"{origin}: this case needs a file to be executed, so run {command!r}")
    try:
        program = Program(
            _steps("setup", data.get("setup", [])),
            _names("params", data.get("params", [])),
            _steps("body", data.get("body")),
            _names("returns", data.get("returns", [])),
            tuple(_names("a call", call) for call in _of(list, "calls", data.get("calls", [[]]))),
        )
        check_program(program, beyond)
    except BadInput as error:
        raise BadInput(f"{origin}: {error}") from None
    return program


def ran_before(data: dict[str, Any], origin: str, beyond: Beyond | None) -> list[Program]:
    """The programs that a case needs to have run in the same process."""
    origin = f"{origin}: ran_before"
    items = _of(list, origin, data.get("ran_before", []))
    return [from_json(item, origin, beyond=beyond) for item in items]


def _of(kind: type, what: str, value: Any) -> Any:
    if type(value) is not kind:
        found = "missing" if value is None else brief(value)
        raise BadInput(f"{what} must be {_JSON_NAMES[kind]}, and is {found}")
    return value


def _names(what: str, names: Any) -> tuple[str, ...]:
    return tuple(_of(str, f"each name in {what}", name) for name in _of(list, what, names))


def _steps(part: str, items: Any) -> tuple[Step, ...]:
    check_step_count(len(_of(list, part, items)))
    steps = []
    for number, item in enumerate(items, 1):
        try:
            steps.append(_step(_of(dict, "a step", item)))
        except BadInput as error:
            raise BadInput(f"{part} step {number}: {error}") from None
    return tuple(steps)


def _step(data: dict[str, Any]) -> Step:
    for key in data:
        if key not in _STEP_KEYS:
            raise unknown("key", key, _STEP_KEYS)
    form = _of(str, "form", data.get("form"))
    if form not in list(Form):
        raise unknown("form", form, map(str, Form))
    kwargs = _of(dict, "kwargs", data.get("kwargs", {}))
    result = data.get("result")
    return Step(
        _of(str, "op", data.get("op")),
        Form(form),
        _decode(_of(list, "args", data.get("args", [])), -1),
        tuple((key, _decode(value, 0)) for key, value in kwargs.items()),
        result if result is None or type(result) is str else _names("result", result),
        *(_of(bool, flag, data.get(flag, False)) for flag in _FLAGS),
    )


def _decode(value: Any, depth: int) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    if depth >= MAX_NESTING and type(value) is not str:
        raise BadInput(f"an argument is nested deeper than the limit of {MAX_NESTING}")
    match value:
        case "...":
            return ...
        case str() if value.startswith("torch."):
            return Const(value.removeprefix("torch."))
        case str():
            return Ref(value)
        case list():
            return tuple([_decode(item, depth + 1) for item in value])
        case dict() if len(value) != 1:
            pass
        case {"list": list(items)}:
            return list(_decode(items, depth))
        case {"slice": [_, _, _] as bounds}:
            return slice(*_decode(bounds, depth))
        case {"float": "inf" | "-inf" | "nan" as name}:
            return float(name)
        case {"str": str(text)}:
            return text
        case {"complex": [_, _] as parts}:
            real, imag = _decode(parts, depth)
            with suppress(TypeError, OverflowError):
                return complex(real, imag)
    raise BadInput(f"{brief(value)} is not an argument")
