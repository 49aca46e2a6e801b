"""The one line by which everything that shows a finding names it: the test or the file, and the error."""

import re

from classifiers.clues import Clue
from classifiers.models import Kind
from classifiers.rule import Role

_NAME_WIDTH, _ERROR_WIDTH = 70, 90
# What a tool prints before its message: the place, and a label such as "error".
_PREAMBLE = re.compile(
    r"^(?:(?:[A-Za-z]:)?[^\s:(]*[./][^\s:(]*(?::\d+(?::\d+)?|\(\d+(?:,\d+)?\)) ?:? +)?"
    r"(?:- )?(?:(?i:(?:fatal )?error|with expansion|Expression): )?"
)


def headline(clue: Clue, title: str, test: str | None, path: str | None, said: str) -> str:
    """Plain text in which `backticks` mark whatever came from the log."""
    if clue.generic and not test:
        return title
    # A rule that knows the cause says it better than the tool does. A compiler's own message is the cause.
    is_diagnostic = clue.in_source and not clue.report.causes and clue.line == clue.report.line
    is_explained = clue.role is Role.CAUSE and not is_diagnostic
    message = "" if is_explained or clue.generic else _first_sentence(said)
    error = _code(message, _ERROR_WIDTH) if message else title
    if test:
        name = _code(_without_file(test), _NAME_WIDTH)
        return f"{name} failed: {error}" if message or is_explained else f"{name} failed"
    is_in_file = path and not clue.verdict.excuses and clue.kind in (Kind.BUILD, Kind.LINT, Kind.RUNTIME)
    file = re.split(r"[/\\]", path or "")[-1]
    return f"{_code(file, _NAME_WIDTH)}: {error}" if is_in_file else error


def _first_sentence(said: str) -> str:
    """A line that ends with a colon only announces the next ones."""
    first, *rest = [line.strip() for line in said.strip().split("\n")]
    first = _PREAMBLE.sub("", first)
    return f"{first} {', '.join(rest)}" if not first or first.endswith(":") else first


def _without_file(test: str) -> str:
    file, _, name = test.partition("::")
    return name if name and "." in file else test


def _code(text: str, width: int) -> str:
    text = " ".join(text.replace("`", "'").split())
    return f"`{text if len(text) <= width else text[: width - 1] + '…'}`"
