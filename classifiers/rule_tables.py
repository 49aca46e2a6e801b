"""Reads a `[[rule]]` table, and says what is wrong with it."""

import re
import tomllib
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

import re2

from classifiers.literals import required_literals
from classifiers.models import Kind, Verdict
from classifiers.rule import PLACEHOLDER, Example, Role, Rule, RuleError
from classifiers.scanner import regex

MAX_PATTERN_CHARACTERS = 4000
_CONDITIONS = ("unless", "context", "unless_context", "before", "unless_before")
_TEXT_KEYS = ("id", "pattern", "title", *_CONDITIONS, "remedy", "probe", "language")
_KEYS = (*_TEXT_KEYS, "verdict", "kind", "role", "details", "generic", "match", "no_match")
# `upstream` takes evidence from the base branch, which no line of a log can give.
_VERDICTS = [verdict for verdict in Verdict if verdict != Verdict.UPSTREAM]
_SYMBOL_FACTS = {"removed_in", "added_in", "replacement", "cuda"}
_FRAGMENT = re.compile(r"(?<!\\)\(\?&(\w+)\)")
_FRAGMENTS: dict[str, str] = tomllib.loads(Path(__file__).with_name("fragments.toml").read_text(encoding="utf-8"))
_Choice = TypeVar("_Choice", bound=StrEnum)


def read_rule(table: Mapping[str, Any], custom: bool = False) -> Rule:
    """Checks keys and types. `check_patterns` does the slow part."""
    try:
        _check_keys(table)
        table = {**table, **{key: _expanded(table[key]) for key in ("pattern", *_CONDITIONS) if key in table}}
        return Rule(
            **{"title": table["id"]} | {key: table[key] for key in _TEXT_KEYS if table.get(key)},
            verdict=_choice(table, "verdict", _VERDICTS, Verdict.UNKNOWN),
            kind=_choice(table, "kind", list(Kind), Kind.OTHER),
            role=_choice(table, "role", list(Role), Role.CAUSE),
            details=tuple(_text(pattern, "each of `details`") for pattern in _list(table, "details")),
            match=tuple(map(_example, _list(table, "match"))),
            no_match=tuple(map(_example, _list(table, "no_match"))),
            generic=table.get("generic", False),
            custom=custom,
        )
    except ValueError as error:
        raise RuleError(f"rule {table.get('id', 'without an id')}: {error}") from None


def check_patterns(rule: Rule) -> None:
    try:
        facts = _groups(rule.pattern, "pattern") | _groups(rule.context, "context") | _groups(rule.before, "before")
        facts = facts.union(*(_groups(pattern, "details") for pattern in rule.details))
        _groups(rule.unless, "unless")
        _groups(rule.unless_context, "unless_context")
        _groups(rule.unless_before, "unless_before")
        _check_literals(rule.pattern)
        known = facts | _SYMBOL_FACTS if rule.probe == "cusparse-symbol" else facts
        if missing := sorted(set(PLACEHOLDER.findall(rule.remedy)) - known - {""}):
            raise ValueError(f"`remedy` names {{{missing[0]}}}, but no pattern has a group (?P<{missing[0]}>...)")
    except ValueError as error:
        raise RuleError(f"rule {rule.id}: {error}") from None


def _check_keys(table: Mapping[str, Any]) -> None:
    if unknown := [key for key in table if key not in _KEYS]:
        raise ValueError(f"unknown key `{unknown[0]}`; the keys are {', '.join(_KEYS)}")
    needed = ["id", "pattern"] if table.get("role") in ("noise", "wrapper") else ["id", "pattern", "verdict"]
    if missing := [key for key in needed if not table.get(key)]:
        raise ValueError(f"`{missing[0]}` is missing")
    for key in _TEXT_KEYS:
        _text(table.get(key, ""), f"`{key}`")
    if not isinstance(table.get("generic", False), bool):
        raise ValueError("`generic` must be true or false")
    if not re.fullmatch(r"[\w./+-]{1,100}", table["id"]):
        raise ValueError("`id` must be at most 100 letters, digits and ./+-_, such as team/licence-server")


def _expanded(pattern: str) -> str:
    if unknown := [name for name in _FRAGMENT.findall(pattern) if name not in _FRAGMENTS]:
        raise ValueError(f"there is no fragment (?&{unknown[0]}); the fragments are {', '.join(_FRAGMENTS)}")
    return _FRAGMENT.sub(lambda fragment: _FRAGMENTS[fragment[1]], pattern)


def _check_literals(pattern: str) -> None:
    try:
        literals = required_literals(pattern)
    except RecursionError:
        raise ValueError("`pattern` nests its groups too deeply") from None
    if not literals or any(len(literal.encode()) < 2 or "\n" in literal for literal in literals):
        raise ValueError("each alternative of `pattern` must contain at least two fixed characters, on one line")


def _groups(pattern: str | None, key: str) -> set[str]:
    if pattern is None:
        return set()
    if len(pattern) > MAX_PATTERN_CHARACTERS:
        raise ValueError(f"`{key}` is longer than {MAX_PATTERN_CHARACTERS} characters")
    try:
        return {name.partition("__")[0] for name in regex(pattern).groupindex}
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise ValueError(f"`{key}` is not valid RE2, which has no look-around or back-references: {reason}") from None


def _text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{what} must be a string")
    return value


def _list(table: Mapping[str, Any], key: str) -> list[object]:
    value = table.get(key, [])
    return value if isinstance(value, list) else [value]


def _choice(table: Mapping[str, Any], key: str, choices: list[_Choice], default: _Choice) -> _Choice:
    value = table.get(key, default)
    if value not in choices:
        raise ValueError(f"`{key}` is {value!r}, but must be one of {', '.join(choices)}")
    return choices[choices.index(value)]


def _example(value: object) -> Example:
    if not isinstance(value, dict):
        return Example(_text(value, "an example"))
    facts = value.get("facts", {})
    if set(value) - {"text", "facts"} or not isinstance(facts, dict):
        raise ValueError('an example is a string, or { text = "...", facts = { name = "..." } }')
    return Example(_text(value.get("text"), "an example's `text`"), {name: str(fact) for name, fact in facts.items()})
