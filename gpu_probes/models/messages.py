"""Dataclasses that travel as JSON, and the limits on their text."""

import json
from dataclasses import asdict, is_dataclass
from enum import StrEnum
from types import NoneType, UnionType
from typing import Any, Self, get_args, get_origin, get_type_hints

MAX_SUMMARY = 400
MAX_TEXT = 8_000
MAX_ITEMS = 500


class InvalidValueError(ValueError):
    """A parameter or a message is not acceptable. The text says which and why."""


class Message:
    def to_json(self: Any) -> dict[str, Any]:
        plain: dict[str, Any] = json.loads(json.dumps(asdict(self)))
        return plain

    @classmethod
    def from_json(cls, data: Any) -> Self:
        """Checks every type and size. Unknown fields are dropped, so the two ends may differ in version."""
        if not isinstance(data, dict):
            raise InvalidValueError(f"{cls.__name__}: expected an object")
        hints = get_type_hints(cls)
        values = {name: _decode(hint, data[name], name) for name, hint in hints.items() if name in data}
        try:
            return cls(**values)
        except TypeError:
            raise InvalidValueError(f"{cls.__name__}: lacks some of {', '.join(hints)}") from None


def _decode(hint: Any, value: Any, name: str) -> Any:
    kind = get_origin(hint) or hint
    if kind is UnionType:
        return None if value is None else _decode(next(a for a in get_args(hint) if a is not NoneType), value, name)
    if is_dataclass(kind):
        return hint.from_json(value)
    if kind is tuple and isinstance(value, list) and len(value) <= MAX_ITEMS:
        return tuple(_decode(get_args(hint)[0], item, name) for item in value)
    if issubclass(kind, StrEnum) and value in list(kind):
        return kind(value)
    if kind is float and type(value) is int and abs(value) < 2**53:
        return float(value)
    if type(value) is kind and (kind not in (str, dict) or len(value) <= MAX_TEXT):
        return value
    raise InvalidValueError(f"{name} is {repr(value)[:80]}: wrong type, or too long")


def one_line(text: str, limit: int = MAX_SUMMARY) -> str:
    line = " ".join("".join(char if char.isprintable() else " " for char in text[: 10 * limit]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def quoted(text: object) -> str:
    """Someone else's words as a Markdown code span, in which they stay text."""
    return "`" + one_line(str(text).replace("`", "'"), 160) + "`"
