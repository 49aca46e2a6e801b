"""The rules in force: the built-in ones, and what a team adds, overrides or switches off."""

import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from classifiers.cache import cached
from classifiers.reading import read_text
from classifiers.rule import Rule, RuleError
from classifiers.rule_tables import check_patterns, read_rule
from classifiers.scanner import Scanner

__all__ = ["MAX_CONFIG_BYTES", "RuleError", "RuleSet", "builtin_rules", "parse_config", "rules_with"]

MAX_CONFIG_BYTES = 256 * 1024
MAX_CUSTOM_RULES = 500


class RuleSet:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(rules)
        self.scanner = Scanner([rule.pattern for rule in self.rules])

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)


@cache
def builtin_rules() -> RuleSet:
    return RuleSet(map(read_rule, _builtin_tables().values()))


def rules_with(config: Mapping[str, Any]) -> RuleSet:
    """The built-in rules, changed by the `rule` and `disable_rules` keys of a team's file."""
    rules = {rule.id: rule for rule in builtin_rules()} | _custom_rules(config.get("rule", []))
    disabled = _disabled(config.get("disable_rules", []), list(rules))
    if not disabled and not config.get("rule"):
        return builtin_rules()
    return RuleSet(rule for rule in rules.values() if rule.id not in disabled)


def parse_config(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_CONFIG_BYTES:
        raise RuleError(f"the file is larger than the limit of {MAX_CONFIG_BYTES // 1024} KB")
    try:
        return tomllib.loads(read_text(data))
    except UnicodeError as error:
        raise RuleError(f"the file is not UTF-8 or UTF-16 text: {error}") from None
    except (ValueError, RecursionError) as error:
        raise RuleError(f"the file is not valid TOML: {error}") from None


@cache
def _builtin_tables() -> dict[str, dict[str, Any]]:
    files = {path.name: path.read_bytes() for path in sorted((Path(__file__).parent / "rules").glob("*.toml"))}
    # Parsing the TOML would take longer than diagnosing a small log.
    tables: dict[str, dict[str, Any]] = json.loads(cached(b"\0".join(files.values()), lambda: _as_json(files)))
    return tables


def _as_json(files: dict[str, bytes]) -> bytes:
    tables: dict[str, object] = {}
    for name, content in files.items():
        try:
            for table in parse_config(content).get("rule", []):
                check_patterns(read_rule(table))
                if tables.setdefault(table["id"], table) is not table:
                    raise RuleError(f"rule {table['id']}: defined twice")
        except RuleError as error:
            raise RuleError(f"{name}: {error}") from None
    return json.dumps(tables).encode()


def _custom_rules(tables: object) -> dict[str, Rule]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise RuleError("`rule` must be a list of tables, each starting with [[rule]]")
    if len(tables) > MAX_CUSTOM_RULES:
        raise RuleError(f"there are {len(tables)} rules, and the limit is {MAX_CUSTOM_RULES}")
    rules: dict[str, Rule] = {}
    for table in tables:
        rule = read_rule(_inherited(table) | table, custom=True)
        check_patterns(rule)
        if rules.setdefault(rule.id, rule) is not rule:
            raise RuleError(f"rule {rule.id}: defined twice")
    return rules


def _inherited(table: dict[str, Any]) -> dict[str, Any]:
    """An override keeps what it does not mention. With a new pattern it keeps only what the message means."""
    original = _builtin_tables().get(str(table.get("id")), {})
    if "pattern" in table:
        return {key: original[key] for key in ("title", "verdict", "kind", "role") if key in original}
    return original


def _disabled(globs: object, ids: list[str]) -> set[str]:
    if not isinstance(globs, list) or not all(isinstance(glob, str) for glob in globs):
        raise RuleError('`disable_rules` must be a list of ids or globs, such as ["npm/*"]')
    disabled: set[str] = set()
    for glob in set(globs):
        matching = [id_ for id_ in ids if fnmatchcase(id_, glob)]
        if not matching:
            raise RuleError(f"`disable_rules` names {glob}, which matches no rule; see `citriage rules list`")
        disabled.update(matching)
    return disabled
