"""Dataclasses to JSON data and back, checked against their type hints."""

import json
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum, EnumType
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, NoReturn, TypeVar, Union, get_args, get_origin, get_type_hints

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import brief
from stridecheck.reports.wording import printable

__all__ = ["decode", "encode"]

T = TypeVar("T")

_SCALARS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


def encode(value: Any) -> Any:
    """Plain JSON data: dataclasses become objects and tuples become lists."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    return {field.name: encode(getattr(value, field.name)) for field in fields(value)}


def decode(cls: type[T], data: Any, origin: str) -> T:
    """The inverse of `encode`. Unknown keys are ignored, and keys with a default may be absent.

    Raises BadInput, naming `origin` and the key, where the data does not fit.
    """
    try:
        value: T = _decode(cls, data, "")
    except BadInput as error:
        raise BadInput(f"{origin}: {printable(str(error))}") from None
    return value


def _decode(hint: Any, data: Any, key: str) -> Any:
    if hint is Any or type(data) is hint:
        return data
    if hint in _SCALARS:
        if hint is float and type(data) is int and abs(data) < 2**63:
            return float(data)
        _refuse(key, _SCALARS[hint], data)
    if is_dataclass(hint):
        return _decode_fields(hint, data, key)
    if isinstance(hint, EnumType):
        return hint[_decode(Literal[tuple(hint.__members__)], data, key)]
    container, items = get_origin(hint), get_args(hint)
    if container in (UnionType, Union):
        (present,) = set(items) - {NoneType}  # the only unions stored are optional values
        return None if data is None else _decode(present, data, key)
    if container is Literal:
        if data not in items:
            _refuse(key, "one of " + ", ".join(map(json.dumps, items)), data)
        return data
    if container is dict:
        if not isinstance(data, dict):
            _refuse(key, "an object", data)
        return {name: _decode(items[1], item, f"{key}.{name}") for name, item in data.items()}
    if not isinstance(data, list):
        _refuse(key, "a list", data)
    if container is list or items[-1] is ...:
        items = items[:1] * len(data)
    elif len(items) != len(data):
        _refuse(key, f"a list of {len(items)}", data)
    return container(_decode(items[at], item, f"{key}[{at}]") for at, item in enumerate(data))


def _decode_fields(cls: Any, data: Any, key: str) -> Any:
    if not isinstance(data, dict):
        _refuse(key, "an object", data)
    values = {}
    for name, hint, required in _fields(cls):
        inner = f"{key}.{name}" if key else name
        if name in data:
            values[name] = _decode(hint, data[name], inner)
        elif required:
            raise BadInput(f"the key {inner} is missing")
    return cls(**values)


@cache
def _fields(cls: Any) -> list[tuple[str, Any, bool]]:
    hints = get_type_hints(cls)
    return [
        (each.name, hints[each.name], each.default is MISSING and each.default_factory is MISSING)
        for each in fields(cls)
    ]


def _refuse(key: str, wanted: str, data: Any) -> NoReturn:
    raise BadInput(f"{key or 'the top level'} must be {wanted}, not {brief(data)}")
