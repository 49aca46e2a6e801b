"""Makes one report of a chain of Python exceptions, however it was printed."""

import re
from dataclasses import dataclass, field, replace
from itertools import takewhile

from classifiers.readers.report import Frame, Numbered, Report, first_paragraph, groups_of, indent, numbers

PYTHON = "python"
FILE = re.compile(r'^\s*File "(?P<path>[^"]+)", line (?P<line>\d+)(?:,? in (?P<function>.+))?')
EXCEPTION = re.compile(r"(?P<type>(?:[\w<>]+\.)*_?[A-Z]\w*[a-z]\w*|(?:\w+\.)+\w*(?:error|timeout))(?::(?: |$)|$)")
HEADING = re.compile(r"(?:Exception Group )?Traceback \(most recent call last\):")
DIRECT_CAUSE = "The above exception was the direct cause"
OTHER_CAUSE = "During handling of the above exception"
_INTERRUPTION = re.compile(r"KeyboardInterrupt|RecursionError")
# What a property-based test adds differs between runs.
_EXAMPLE = re.compile(r"\s*(?:Falsifying (?:explicit )?example|Failing test case)")
# Code that is compiled as the program runs fails with the compiler's whole output, warnings first, as its message.
_COMPILER_ERROR = re.compile(
    r"(?<![^\s:(])(?P<path>[^\s:(]+\.(?:cuh?|[ch](?:pp|c)?))[:(](?P<line>\d+)(?::\d+)?\)?: "
    r"(?P<message>(?:\w+ )?error: .*)"
)
# NumPy and PyTorch say how far two arrays are apart only in a further paragraph.
_HOW_FAR = re.compile(r"Mismatched elements|(?:Max|Greatest) absolute difference|(?:nan|inf) location mismatch")


@dataclass
class Raised:
    """One exception of a chain."""

    # The outermost first.
    frames: list[Frame] = field(default_factory=list)
    message: list[Numbered] = field(default_factory=list)
    # The next exception was raised `from` this one.
    is_direct_cause: bool = False

    def add_to_stack(self, text: str) -> bool:
        """False if the line can be no part of a stack."""
        if found := FILE.match(text):
            self.frames.append(Frame.of(groups_of(found)))
        elif text.startswith("    ") and self.frames and not self.frames[-1].statement and text.strip(" ^~"):
            self.frames[-1] = replace(self.frames[-1], statement=text.strip())
        return not text or text.startswith("  ") or bool(HEADING.match(text))


def chain_report(chain: list[Raised], lines: tuple[int, ...]) -> Report | None:
    chain = [raised for raised in chain if raised.message]
    if not chain:
        return None
    earlier, last = chain[:-1], _unwrapped(chain[-1])
    passed_on = max((n + 1 for n, raised in enumerate(earlier) if not raised.is_direct_cause), default=0)
    texts = [text for _, text in last.message]
    # A process pool raises its worker's exception again, and the worker's stack is the one that matters.
    is_repeat = bool(earlier) and earlier[-1].message[0][1] == texts[0]
    innermost_first = [*earlier, last] if is_repeat else [last, *earlier[::-1]]
    found = EXCEPTION.match(texts[0])
    # Triton's error only gives the place of its cause.
    root = earlier[passed_on].message[:1] if earlier[passed_on:] and re.search(r"\d:$", texts[0]) else []
    report = Report(
        message=numbers(root, [line for line in last.message if line[1].strip()]),
        lines=lines,
        gist=(*_gist(texts), *(f"from {raised.message[0][1].strip()}" for raised in earlier[:1])),
        error_type=found["type"] if found else "AssertionError" if texts[0].startswith("assert") else None,
        frames=tuple(frame for raised in innermost_first for frame in reversed(raised.frames)),
        causes=numbers(*(raised.message for raised in earlier[passed_on:])),
        language=PYTHON,
        stack_varies=bool(_INTERRUPTION.match(texts[0])),
        interrupted=chain_report(earlier[:passed_on][-10:], lines),
    )
    return _with_the_compilers_error(report, last.message)


def _gist(texts: list[str]) -> list[str]:
    said = first_paragraph([texts[0], *takewhile(lambda text: not _EXAMPLE.match(text), texts[1:])])
    return list(dict.fromkeys([*said, *(text.strip() for text in texts if _HOW_FAR.search(text))]))


def _unwrapped(raised: Raised) -> Raised:
    """A DataLoader or a launcher raises an error whose message is its worker's whole traceback."""
    rows, inner = raised.message, Raised()
    start = next((n for n in range(len(rows) - 1, 0, -1) if HEADING.search(rows[n][1])), len(rows))
    for position in range(start + 1, len(rows)):
        margin = indent(rows[start][1])
        if EXCEPTION.match(rows[position][1][margin:]):
            return Raised(raised.frames + inner.frames, [(n, text[margin:]) for n, text in rows[position:]])
        inner.add_to_stack(rows[position][1][margin:])
    return raised


def _with_the_compilers_error(report: Report, message: list[Numbered]) -> Report:
    for number, text in message:
        if error := _COMPILER_ERROR.search(text):
            # The compiler may have been given a temporary copy, whose name says nothing.
            place = () if re.search(r"(?:^|/)(?:tmp|\.cache)/", error["path"]) else (Frame.of(groups_of(error)),)
            return replace(report, message=(number,), gist=(error["message"],), frames=place + report.frames, causes=())
    return report
