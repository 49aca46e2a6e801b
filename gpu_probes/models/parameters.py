"""How a probe declares itself. A reader takes a JSON value or its command-line spelling, and returns one form."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from gpu_probes.models.messages import MAX_ITEMS, MAX_TEXT, InvalidValueError


@dataclass(frozen=True)
class Parameter:
    read: Callable[[Any], Any]
    default: Any = None
    required: bool = False


@dataclass(frozen=True)
class Probe:
    name: str
    parameters: dict[str, Parameter]
    # Raises InvalidValueError for parameters that are valid one by one, but not together.
    check: Callable[[Mapping[str, Any]], None] = lambda params: None
    # It runs a repository's code, so the operator must allow the repository and give a wrapper.
    runs_code: bool = False
    needs_gpu: bool = True

    def validate(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters in canonical form, with the defaults filled in."""
        known, valid = self.parameters, {}
        if unknown := [name for name in params if name not in known]:
            raise InvalidValueError(f"{self.name} has no parameter {unknown[0][:80]!r}: it takes {', '.join(known)}")
        for name, parameter in known.items():
            value = parameter.default if params.get(name) is None else params[name]
            if value is None and parameter.required:
                raise InvalidValueError(f"{self.name} needs the parameter {name}")
            try:
                if value is not None:
                    valid[name] = parameter.read(value)
            except InvalidValueError as error:
                raise InvalidValueError(f"{name} is {repr(value)[:80]}: {error}") from None
        self.check(valid)
        return valid


def matching(pattern: str, expected: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if not isinstance(value, str) or not re.fullmatch(pattern, value, re.ASCII):
            raise InvalidValueError(f"expected {expected}")
        return value

    return read


def number(lowest: int, highest: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", str(value)) or not lowest <= int(value) <= highest:
            raise InvalidValueError(f"expected a whole number from {lowest} to {highest}")
        return int(value)

    return read


def items(value: Any) -> list[Any]:
    items = [item.strip() for item in value.split(",")] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not 0 < len(items) <= MAX_ITEMS:
        raise InvalidValueError("expected a list that is not empty")
    return list(items)


def argv(value: Any) -> list[str]:
    try:
        words = shlex.split(value) if isinstance(value, str) else value
    except ValueError as error:
        raise InvalidValueError(str(error).lower()) from None
    if not all(isinstance(word, str) and "\0" not in word and len(word) <= MAX_TEXT for word in items(words)):
        raise InvalidValueError("expected a list of arguments")
    if not words[0] or words[0].startswith("-"):
        raise InvalidValueError("expected a program first")
    return list(words)
