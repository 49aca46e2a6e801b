"""Reads `/ci` commands. Pure."""

import re
from dataclasses import dataclass

from classifiers.models import Verdict

MAX_LENGTH = 1000
_COMMAND = re.compile(r"(?i) {0,3}/ci(?:\s+(.*))?")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
_VERDICT_WORD = re.compile(r"(?i)\s+(flaky|legit|infra)\b:?(?=\s|$)")
_QUOTES = "\"'`\u201c\u201d\u2018\u2019"


class Refusal(Exception):
    """The message says why, as plain text with `backticks` around code."""


@dataclass(frozen=True)
class Request:
    verb: str
    argument: str = ""


def find_command(comment: str) -> str | None:
    """What follows the first `/ci` that begins a line. Quoted and fenced lines are someone else's words."""
    fence = None
    for line in comment.splitlines():
        if marks := _FENCE.match(line):
            fence = marks[1] if fence is None else None if marks[1].startswith(fence) else fence
        elif fence is None and (command := _COMMAND.fullmatch(line.rstrip())):
            return (command[1] or "help")[:MAX_LENGTH]
    return None


def parse_request(text: str) -> Request:
    verb, argument = [*text.split(maxsplit=1), "", ""][:2]
    return Request(verb.lower(), argument.strip())


def unquote(name: str) -> str:
    return name[1:-1] if len(name) > 2 and name[0] in _QUOTES and name[-1] in _QUOTES else name


def mark_readings(argument: str) -> list[tuple[str, Verdict, str]]:
    """Every way to read JOB VERDICT REASON: a job's name, like a reason, may hold a word such as "flaky"."""
    return [
        (unquote(argument[: word.start()]), Verdict(word[1].lower()), argument[word.end() :].strip())
        for word in _VERDICT_WORD.finditer(argument)
    ]


def quoted(text: str) -> str:
    return "`" + text.replace("`", "'")[:200] + "`"
