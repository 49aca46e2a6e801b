"""What the readers return, and the lines that they read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from classifiers.log import Log

# No report is followed further than this from the line that gave it away.
MAX_REPORT_LINES = 1500

Numbered = tuple[int, str]


@dataclass(frozen=True)
class Frame:
    path: str
    line: int | None = None
    function: str | None = None
    statement: str | None = None

    @classmethod
    def of(cls, groups: dict[str, str]) -> "Frame":
        line = groups.get("line", "")
        number = int(line) if re.fullmatch(r"[0-9]{1,9}", line) else None
        return cls(groups["path"], number, groups.get("function"), groups.get("statement"))


@dataclass(frozen=True)
class Report:
    # The error line, then the lines that explain it. Only these, and `causes`, are shown to rules.
    message: tuple[int, ...]
    # All of it, in order, with the stack and the quoted source.
    lines: tuple[int, ...]
    # What tells this error from another: the message without margins and without what changes from run to run.
    gist: tuple[str, ...]
    error_type: str | None = None
    # The innermost first.
    frames: tuple[Frame, ...] = ()
    # The messages of the errors that this one passes on.
    causes: tuple[int, ...] = ()
    # Set where only one language's tools print such a report.
    language: str | None = None
    # The stack shows only where the program happened to be, as after Ctrl-C.
    stack_varies: bool = False
    # The process died, so whatever it had left to do did not run.
    crash: bool = False
    # The exception that was on its way up when this one was raised, as in a `finally` block.
    interrupted: "Report | None" = None

    @property
    def line(self) -> int:
        return self.message[0]


@dataclass(frozen=True)
class Anchor:
    """A line that sounds like trouble, and the stretch of the log that its report cannot leave."""

    log: Log
    number: int
    bounds: range

    @property
    def text(self) -> str:
        return self.log.text(self.number)

    def below(self) -> Iterator[Numbered]:
        return self.log.beside(self.number, range(self.number + 1, self.bounds.stop)[:MAX_REPORT_LINES])

    def above(self) -> Iterator[Numbered]:
        """The nearest first."""
        return self.log.beside(self.number, range(self.number - 1, self.bounds.start - 1, -1)[:MAX_REPORT_LINES])


def while_matching(pattern: re.Pattern[str], lines: Iterator[Numbered]) -> list[Numbered]:
    return list(takewhile(lambda line: pattern.search(line[1]), lines))


def until_matching(pattern: re.Pattern[str], lines: Iterator[Numbered]) -> list[Numbered]:
    return list(takewhile(lambda line: not pattern.search(line[1]), lines))


def numbers(*parts: list[Numbered]) -> tuple[int, ...]:
    return tuple(number for part in parts for number, _ in part)


def groups_of(found: re.Match[str] | None) -> dict[str, str]:
    """Alternatives may share a group's name by adding `__2` to it."""
    return {name.partition("__")[0]: value for name, value in found.groupdict().items() if value} if found else {}


def first_paragraph(texts: list[str], most: int = 5) -> tuple[str, ...]:
    """Further paragraphs hold differences and advice, whose length changes with the data."""
    stripped = [text.strip() for text in texts]
    start = 2 if len(stripped) > 1 and stripped[0].endswith(":") and not stripped[1] else 1
    return tuple(filter(None, [*stripped[:start], *takewhile(bool, stripped[start:])]))[:most]


def indent(text: str) -> int:
    return len(text) - len(text.lstrip())
