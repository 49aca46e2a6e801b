"""pytest's account of one failure, in each of its traceback styles."""

import re
from dataclasses import replace
from itertools import pairwise

from classifiers.readers.exception_chains import (
    DIRECT_CAUSE,
    EXCEPTION,
    FILE,
    OTHER_CAUSE,
    PYTHON,
    Raised,
    chain_report,
)
from classifiers.readers.report import (
    Anchor,
    Frame,
    Numbered,
    Report,
    first_paragraph,
    groups_of,
    indent,
    numbers,
    while_matching,
)

# A short entry starts with its place. A long one ends with it.
_SHORT = re.compile(r"^(?P<path>(?:[A-Za-z]:)?[^\s:][^:]*):(?P<line>\d+): in (?P<function>\S+)$")
_LONG = re.compile(r"^(?P<path>(?:[A-Za-z]:)?[^\s:>][^:]*):(?P<line>\d+):(?: [\w.]+)?$")
_ONE_LINE = re.compile(r"^(?P<path>(?:[A-Za-z]:)?[^\s:][^:]*):(?P<line>\d+): (?P<message>\S.*)")
_DEF = re.compile(r"^[ >]   \s*(?:async )?def (\w+)")
_CONFTEST = re.compile(r"^\w+ while loading conftest ")
_DOCTEST = re.compile(r"^(?:Expected(?::| nothing)|Differences \(.*\):)$")


def read_section(rows: list[Numbered]) -> Report | None:
    """The lines under a failed test's heading, less what the test printed."""
    chain, entry = [Raised()], Frame("")
    for number, text in rows:
        raised = chain[-1]
        if text.startswith((DIRECT_CAUSE, OTHER_CAUSE)):
            raised.is_direct_cause = text.startswith(DIRECT_CAUSE)
            chain.append(Raised())
        elif text == "E" or text.startswith("E  "):
            raised.message.append((number, text[1:]))
        elif found := _SHORT.match(text):
            raised.frames.append(Frame.of(groups_of(found)))
        elif found := _LONG.match(text):
            raised.frames.append(replace(entry, path=found["path"], line=int(found["line"][:9])))
            entry = Frame("")
        elif text.startswith("    ") and raised.frames and _SHORT.match(_before(rows, number)):
            raised.frames[-1] = replace(raised.frames[-1], statement=text.strip())
        else:
            entry = _with_source(entry, text)
    for raised in chain:
        _tidy(raised)
    if entry.statement and not chain[-1].frames:  # the log was cut, or pasted without the place
        chain[-1].frames.append(entry)
    return chain_report(chain, numbers(rows)) or _read_doctest(rows, tuple(chain[-1].frames))


def _before(rows: list[Numbered], number: int) -> str:
    index = min(number - rows[0][0], len(rows) - 1)
    while rows[index][0] > number:
        index -= 1
    return rows[index - 1][1]


def _with_source(entry: Frame, text: str) -> Frame:
    if not entry.function and (found := _DEF.match(text)):
        entry = replace(entry, function=found[1])
    return replace(entry, statement=text[1:].strip()) if text.startswith(">  ") and not entry.statement else entry


def _tidy(raised: Raised) -> None:
    """Takes the margin off the message. A syntax error's starts with its place."""
    rows = raised.message
    if rows and (found := FILE.match(rows[0][1])):
        start = next((n for n, (_, text) in enumerate(rows) if re.match(r"\s*\w+Error: ", text)), 0)
        raised.frames.append(replace(Frame.of(groups_of(found)), statement=rows[1][1].strip() if start > 1 else None))
        rows = rows[start:]
    margin = indent(rows[0][1]) if rows else 0
    raised.message = [(number, text[min(margin, indent(text)) :]) for number, text in rows]
    if not any(text for _, text in raised.message):
        raised.message = []


def _read_doctest(rows: list[Numbered], frames: tuple[Frame, ...]) -> Report | None:
    start = next((n for n, (_, text) in enumerate(rows) if _DOCTEST.match(text)), None)
    if start is None:
        return None
    message = while_matching(re.compile(r"\S"), iter(rows[start:]))
    examples = [text.partition(">>> ")[2] for _, text in rows[:start] if ">>> " in text]
    examples += [text.strip() for (_, above), (_, text) in pairwise(rows[:start]) if above == "Failed example:"]
    if examples and not frames:  # doctest's own heading has the place
        frames = tuple(Frame.of(groups_of(found)) for _, text in rows[:1] if (found := FILE.match(text)))
    frames = tuple(replace(frame, statement=examples[-1] if examples else None) for frame in frames)
    gist = first_paragraph([text for _, text in message], most=10)
    return Report(numbers(message), numbers(rows), gist, "DocTestFailure", frames, language=PYTHON)


def read_one_line(number: int, text: str) -> Report | None:
    """All that `--tb=line` prints."""
    found = _ONE_LINE.match(text)
    return found and replace(read_summary(number, found["message"]), frames=(Frame.of(groups_of(found)),))


def read_summary(number: int, message: str) -> Report:
    """A line of the short summary, which is all that `--tb=no` leaves."""
    report = chain_report([Raised(message=[(number, message)])], (number,))
    assert report
    return report


def read_broken_conftest(anchor: Anchor) -> Report | None:
    if not anchor.text.startswith("E  ") or not (EXCEPTION.match(anchor.text[1:].lstrip())):
        return None
    above = while_matching(re.compile(rf"^E  |^    |{_SHORT.pattern}|{_CONFTEST.pattern}"), anchor.above())
    below = while_matching(re.compile(r"^E(?:  |$)"), anchor.below())
    return read_section([*above[::-1], (anchor.number, anchor.text), *below])
