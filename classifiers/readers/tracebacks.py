"""Python's own reports: tracebacks with their chains, and the stacks that it dumps on a crash or a time-out."""

import re
from dataclasses import replace
from itertools import islice, pairwise

from classifiers.readers.exception_chains import (
    DIRECT_CAUSE,
    EXCEPTION,
    FILE,
    HEADING,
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
    groups_of,
    numbers,
    while_matching,
)

_GROUP_BOX = re.compile(r"^\s+[|+]")
_FATAL = re.compile(r"(?:Fatal Python error|Windows fatal exception): (?P<type>.+)")
_TIME_OUT = re.compile(r"\+{5,} Timeout \+{5,}$|^Timeout \(\d+:\d\d:[\d.]+\)!")
_DUMPED = re.compile(r"^$|^  |^(?:Current thread|Thread|Stack|Extension modules|Python runtime state)\b")
# Other programs' lines in a row inside a traceback, and the lines of a message before the next link of its chain.
_MAX_STRAY_LINES, _MAX_LINES_TO_NEXT_LINK = 5, 30


def read_traceback(anchor: Anchor, to_the_end: bool = False) -> Report | None:
    """A traceback does not mark its end. `to_the_end` says that the anchor's bounds do."""
    anchor = _start(anchor)
    if not (heading := HEADING.search(anchor.text) or re.search(r'  File "[^"]+", line \d+$', anchor.text)):
        return None
    # Whatever stands before the heading stands before every line, give or take its numbers.
    margin = re.compile(re.sub(r"\d+", r"\\d+", re.escape(anchor.text[: heading.start()].replace("+", "|"))))
    rows = ((number, _without(margin, text)) for number, text in anchor.below())
    chain, lines, strays = [Raised()], [anchor.number], 0
    chain[-1].add_to_stack(anchor.text[heading.start() :])
    waiting: list[Numbered] = []
    for number, text in rows:
        raised = chain[-1]
        if raised.message and text.startswith("Original Traceback (most"):  # a DataLoader's worker's
            chain[-1], lines, waiting = Raised(raised.frames), [*lines, number], []
        elif raised.message and text.startswith((DIRECT_CAUSE, OTHER_CAUSE)):
            raised.message, raised.is_direct_cause = raised.message + waiting, text.startswith(DIRECT_CAUSE)
            chain, lines, waiting = [*chain, Raised()], [*lines, *numbers(waiting), number], []
        elif raised.message:
            if _ends_the_chain(text, len(waiting), to_the_end):
                break
            waiting.append((number, text))
        elif EXCEPTION.match(text):
            raised.message, lines = [(number, text)], [*lines, number]
        elif raised.add_to_stack(text):
            lines.append(number)
            strays = 0
        elif (strays := strays + 1) > _MAX_STRAY_LINES:
            break
    if chain[-1].message:
        more = _rest_of_message(chain[-1].message[0][1], waiting, to_the_end)
        chain[-1].message += more
        lines += numbers(more)
    return chain_report(chain, tuple(lines))


def _ends_the_chain(text: str, lines_since_message: int, to_the_end: bool) -> bool:
    if _GROUP_BOX.match(text) and not to_the_end:
        return False
    return bool(HEADING.search(text)) or (lines_since_message > _MAX_LINES_TO_NEXT_LINK and not to_the_end)


def _start(anchor: Anchor) -> Anchor:
    """A syntax error in the script itself has no heading."""
    if re.match(r"\s*(?:Syntax|Indentation|Tab)Error: ", anchor.text):
        above = (number for number, text in islice(anchor.above(), 3) if FILE.match(text))
        return replace(anchor, number=next(above, anchor.number))
    return anchor


def _without(margin: re.Pattern[str], text: str) -> str:
    found = margin.match(text + " " * 8)
    return text[found.end() :] if found else text


def _rest_of_message(first: str, following: list[Numbered], to_the_end: bool) -> list[Numbered]:
    if first.endswith((" sub-exception)", " sub-exceptions)")) and not to_the_end:
        box = [(number, text.lstrip(" |")) for number, text in while_matching(_GROUP_BOX, iter(following))]
        return [row for row in box if EXCEPTION.match(row[1])]
    if to_the_end or first.endswith(":"):
        ending = r"^(?!-{20,}$)" if to_the_end else r"\S"
        return while_matching(re.compile(ending), iter(following))
    return while_matching(re.compile(r"^ +(?![+|])\S"), iter(following))


def read_dump(anchor: Anchor) -> Report | None:
    """faulthandler's stacks, innermost first, or pytest-timeout's, outermost first."""
    if fatal := _FATAL.search(anchor.text):
        body = while_matching(_DUMPED, anchor.below())
        start = next((n for n, (_, text) in enumerate(body) if text.startswith(("Current thread 0x", "Stack"))), 0)
        frames = _frames(while_matching(re.compile(r"^  "), iter(body[start + 1 :])))
        lines = (anchor.number, *numbers(body))
        return Report((anchor.number,), lines, (fatal[0],), fatal["type"], frames, language=PYTHON, crash=True)
    if not _TIME_OUT.search(anchor.text):
        return None
    below = list(anchor.below())
    if "+" in anchor.text:
        end = next((n + 1 for n, (_, text) in enumerate(below) if _TIME_OUT.search(text)), 0)
        body, frames = below[:end], _frames(below[:end])[::-1]
    else:
        body = while_matching(_DUMPED, iter(below))
        frames = _frames(body)
    lines = (anchor.number, *numbers(body))
    return Report((anchor.number,), lines, ("Timeout",), "Timeout", frames, language=PYTHON, crash=True)


def _frames(rows: list[Numbered]) -> tuple[Frame, ...]:
    return tuple(
        replace(Frame.of(groups_of(found)), statement=following.strip() if following.startswith("    ") else None)
        for (_, text), (_, following) in pairwise([*rows, (0, "")])
        if (found := FILE.match(text))
    )
