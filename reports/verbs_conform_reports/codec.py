"""Turns parsed JSON into dataclasses, checking each type, and back into text."""

import dataclasses
import json
from enum import Enum
from functools import cache
from typing import Any, Callable, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")
Decoder = Callable[[Any], Any]

_TYPE_NAMES = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class FormatError(ValueError):
    """Stored data does not have the shape that its format gives."""

    def within(self, member: str) -> "FormatError":
        return FormatError(f"{member}: {self}")


def encode(value: object) -> str:
    return json.dumps(value, default=vars, separators=(",", ":"))


def decode(kind: type[T], value: object) -> T:
    """Unknown members are ignored, so that a format can gain members without a new number."""
    return cast(T, _decoder(cast(Any, kind))(value))


def require_format(found: object, known: int) -> None:
    if found is None:
        raise FormatError(f"it has no format number (expected format {known})")
    if type(found) is not int or found < 1:
        raise FormatError(f"format must be the number {known}, not {found!r:.60}")
    if found > known:
        raise FormatError(
            f"it is in format {found}, and this verbs-conform reads up to format {known}: "
            "use a newer verbs-conform"
        )


def _expect(kind: type, value: Any) -> Any:
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise FormatError(f"expected {_TYPE_NAMES[kind]}, found {value!r:.60}")


@cache
def _decoder(kind: Any) -> Decoder:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda value: value
    if origin is Union:
        present = _decoder(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin is list:
        return list_decoder(_decoder(arguments[0]))
    if origin is dict:
        member = _decoder(arguments[1])
        return lambda value: {key: member(each) for key, each in _expect(dict, value).items()}
    if dataclasses.is_dataclass(kind):
        return dataclass_decoder(kind)
    if issubclass(kind, Enum):
        return _enum_decoder(kind)
    return lambda value: _expect(kind, value)


def _enum_decoder(kind: type[Enum]) -> Decoder:
    def decode_enum(value: Any) -> Enum:
        try:
            return kind(value)
        except ValueError:
            known = ", ".join(member.value for member in kind)
            raise FormatError(f"{value!r:.60} is not one of {known}") from None

    return decode_enum


def list_decoder(element: Decoder) -> Decoder:
    return lambda value: [element(each) for each in _expect(list, value)]


def dataclass_decoder(kind: Any, **own: Decoder) -> Decoder:
    """`own` replaces the decoders of those members."""
    members = {name: _decoder(hint) for name, hint in get_type_hints(kind).items()} | own
    required = [
        each.name
        for each in dataclasses.fields(kind)
        if each.default is dataclasses.MISSING and each.default_factory is dataclasses.MISSING
    ]

    def decode_dataclass(value: Any) -> Any:
        decoded = {}
        for name, member in _expect(dict, value).items():
            if name in members:
                try:
                    decoded[name] = members[name](member)
                except FormatError as error:
                    raise error.within(name) from None
        for name in required:
            if name not in decoded:
                raise FormatError(f"{name} is missing")
        return kind(**decoded)

    return decode_dataclass
