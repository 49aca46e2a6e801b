"""One rule: a tool's message, and what it means."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from classifiers.models import Kind, Verdict
from classifiers.scanner import named_groups, regex

# Lines after the matched one that `context`, `unless_context` and `details` see.
WINDOW_LINES = 12
# Lines above it that `before` and `unless_before` see.
LINES_BEFORE = 30
PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\w+)\}")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z`{])")


class RuleError(Exception):
    """A rule or a rules file is wrong. The message names the rule and its fault."""


class Role(StrEnum):
    """In order of precedence on one line."""

    NOISE = "noise"
    CAUSE = "cause"
    ERROR = "error"
    WRAPPER = "wrapper"


@dataclass(frozen=True)
class Example:
    text: str
    facts: dict[str, str] = field(default_factory=dict)


class Match(NamedTuple):
    rule: "Rule"
    facts: dict[str, str]
    start: int
    length: int


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    pattern: str
    title: str
    verdict: Verdict = Verdict.UNKNOWN
    kind: Kind = Kind.OTHER
    role: Role = Role.CAUSE
    unless: str | None = None
    context: str | None = None
    unless_context: str | None = None
    before: str | None = None
    unless_before: str | None = None
    details: tuple[str, ...] = ()
    remedy: str = ""
    probe: str | None = None
    # The message reads the same for many failures, so it identifies one only with a `path` or a test.
    generic: bool = False
    # The rule is not applied to the stack traces and failed tests of another language.
    language: str | None = None
    match: tuple[Example, ...] = ()
    no_match: tuple[Example, ...] = ()
    # A team's own rule wins over a built-in one on the same line.
    custom: bool = False

    def apply(self, line: bytes, window: Callable[[], bytes], above: Callable[[], bytes]) -> Match | None:
        found = regex(self.pattern).search(line)
        if not found or (self.unless and regex(self.unless).search(line)):
            return None
        if self.unless_context and regex(self.unless_context).search(window()):
            return None
        if self.unless_before and regex(self.unless_before).search(above()):
            return None
        facts = named_groups(found)
        for pattern, text in ((self.context, window), (self.before, above)):
            if pattern:
                if not (around := regex(pattern).search(text())):
                    return None
                facts = named_groups(around) | facts
        return Match(self, facts, found.start(), found.end() - found.start())

    def details_in(self, window: Callable[[], bytes]) -> dict[str, str]:
        facts: dict[str, str] = {}
        for pattern in self.details:
            if found := regex(pattern).search(window()):
                facts = named_groups(found) | facts
        return facts

    def remedy_for(self, facts: dict[str, str]) -> str:
        """The remedy with its facts filled in, less the sentences that name a missing one."""
        sentences = _SENTENCE_END.split(" ".join(self.remedy.split()))
        complete = [s for s in sentences if all(name in facts for name in PLACEHOLDER.findall(s) if name)]
        return PLACEHOLDER.sub(lambda m: facts[m[1]] if m[1] else m[0][0], " ".join(complete))
