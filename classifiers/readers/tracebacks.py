"""Python's own reports: tracebacks with their chains, and the stacks that it dumps on a crash or a time-out."""

import re
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise

from classifiers.readers.report import (
    Anchor,
    Frame,
    Numbered,
    Report,
    first_paragraph,
    groups_of,
    numbers,
    while_matching,
)

PYTHON = "python"
FILE = re.compile(r'^\s*File "(?P<path>[^"]+)", line (?P<line>\d+)(?:,? in (?P<function>.+))?')
EXCEPTION = re.compile(r"(?P<type>(?:[\w<>]+\.)*_?[A-Z]\w*[a-z]\w*|(?:\w+\.)+\w*(?:error|timeout))(?::(?: |$)|$)")
DIRECT_CAUSE = "The above exception was the direct cause"
OTHER_CAUSE = "During handling of the above exception"
_HEADING = re.compile(r"(?:Exception Group )?Traceback \(most recent call last\):")
_INTERRUPTION = re.compile(r"KeyboardInterrupt|RecursionError")
# What a property-based test adds differs between runs.
_EXAMPLE = re.compile(r"\s*(?:Falsifying (?:explicit )?example|Failing test case)")
# Code that is compiled as the program runs fails with the compiler's whole output, warnings first, as its message.
_COMPILER_ERROR = re.compile(
    r"(?P<path>[^\s:(]+\.(?:cuh?|[ch](?:pp|c)?))[:(](?P<line>\d+)(?::\d+)?\)?: (?P<message>(?:\w+ )?error: .*)"
)
_GROUP_BOX = re.compile(r"^\s+[|+]")
_FATAL = re.compile(r"(?:Fatal Python error|Windows fatal exception): (?P<type>.+)")
_TIME_OUT = re.compile(r"\+{5,} Timeout \+{5,}$|^Timeout \(\d+:\d\d:[\d.]+\)!")
_DUMPED = re.compile(r"^$|^  |^(?:Current thread|Thread|Stack|Extension modules|Python runtime state)\b")
# Other programs' lines in a row inside a traceback, and the lines of a message before the next link of its chain.
_MAX_STRAY_LINES, _MAX_LINES_TO_NEXT_LINK = 5, 30


@dataclass
class Raised:
    """One exception of a chain."""

    # The outermost first.
    frames: list[Frame] = field(default_factory=list)
    message: list[Numbered] = field(default_factory=list)
    # The next exception was raised `from` this one.
    is_direct_cause: bool = False


def chain_report(chain: list[Raised], lines: tuple[int, ...]) -> Report | None:
    chain = [raised for raised in chain if raised.message]
    if not chain:
        return None
    *earlier, last = chain
    passed_on = max((n + 1 for n, raised in enumerate(earlier) if not raised.is_direct_cause), default=0)
    texts = [text for _, text in last.message]
    texts = texts[: next((n for n, text in enumerate(texts) if n and _EXAMPLE.match(text)), len(texts))]
    # A process pool raises its worker's exception again, and the worker's stack is the one that matters.
    is_repeat = bool(earlier) and earlier[-1].message[0][1] == texts[0]
    frames = tuple(frame for raised in (chain if is_repeat else chain[::-1]) for frame in reversed(raised.frames))
    found = EXCEPTION.match(texts[0])
    if compiled := next(((n, error) for n, text in last.message if (error := _COMPILER_ERROR.search(text))), None):
        number, error = compiled
        place = Frame.of(groups_of(error))
        # The compiler may have been given a temporary copy, whose name says nothing.
        frames = frames if re.search(r"(?:^|/)(?:tmp|\.cache)/", place.path) else (place, *frames)
        return Report((number,), lines, (error["message"],), found and found["type"], frames, language=PYTHON)
    return Report(
        message=numbers([line for line in last.message if line[1].strip()]),
        lines=lines,
        gist=(*first_paragraph(texts), *(f"from {raised.message[0][1].strip()}" for raised in earlier[:1])),
        error_type=found["type"] if found else "AssertionError" if texts[0].startswith("assert") else None,
        frames=frames,
        causes=numbers(*(raised.message for raised in earlier[passed_on:])),
        language=PYTHON,
        stack_varies=bool(_INTERRUPTION.match(texts[0])),
    )


def read_traceback(anchor: Anchor, to_the_end: bool = False) -> Report | None:
    """A traceback does not mark its end. `to_the_end` says that the anchor's bounds do."""
    anchor = _start(anchor)
    if not (heading := _HEADING.search(anchor.text) or re.search(r'  File "[^"]+", line \d+$', anchor.text)):
        return None
    # Whatever stands before the heading stands before every line, give or take its numbers.
    margin = re.compile(re.sub(r"\d+", r"\\d+", re.escape(anchor.text[: heading.start()].replace("+", "|"))))
    rows = ((number, _without(margin, text)) for number, text in anchor.below())
    chain, lines, strays = [Raised()], [anchor.number], 0
    _add_to_stack(chain[-1], anchor.text[heading.start() :])
    waiting: list[Numbered] = []
    for number, text in rows:
        raised = chain[-1]
        if raised.message:
            if text.startswith((DIRECT_CAUSE, OTHER_CAUSE)):
                raised.message, raised.is_direct_cause = raised.message + waiting, text.startswith(DIRECT_CAUSE)
                chain, lines, waiting = [*chain, Raised()], [*lines, *numbers(waiting), number], []
            elif _ends_the_chain(text, len(waiting), to_the_end):
                break
            else:
                waiting.append((number, text))
        elif EXCEPTION.match(text):
            raised.message, lines = [(number, text)], [*lines, number]
        elif _add_to_stack(raised, text):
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
    return bool(_HEADING.search(text)) or (lines_since_message > _MAX_LINES_TO_NEXT_LINK and not to_the_end)


def _start(anchor: Anchor) -> Anchor:
    """A syntax error in the script itself has no heading."""
    if re.match(r"\s*(?:Syntax|Indentation|Tab)Error: ", anchor.text):
        above = (number for number, text in islice(anchor.above(), 3) if FILE.match(text))
        return replace(anchor, number=next(above, anchor.number))
    return anchor


def _without(margin: re.Pattern[str], text: str) -> str:
    found = margin.match(text + " " * 8)
    return text[found.end() :] if found else text


def _add_to_stack(raised: Raised, text: str) -> bool:
    if found := FILE.match(text):
        raised.frames.append(Frame.of(groups_of(found)))
    elif text.startswith("    ") and raised.frames and not raised.frames[-1].statement and text.strip(" ^~"):
        raised.frames[-1] = replace(raised.frames[-1], statement=text.strip())
    return not text or text.startswith("  ") or bool(_HEADING.match(text))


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
