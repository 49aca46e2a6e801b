"""Errors that are followed by their stack: the JVM's, .NET's, JavaScript's, Go's, Rust's, Julia's, Ruby's, Elixir's."""

import re
from dataclasses import replace
from itertools import chain, groupby, islice, pairwise

from classifiers.readers.report import (
    Anchor,
    Frame,
    Numbered,
    Report,
    first_paragraph,
    groups_of,
    indent,
    numbers,
    until_matching,
    while_matching,
)

_FRAMES = {
    language: re.compile(pattern)
    for language, pattern in {
        "jvm": r"^\s*at (?:\S+/)?(?P<function>[\w$.<>]+)"
        r"\((?:(?P<path>[\w$ .-]+):(?P<line>\d+)|Native Method|Unknown Source)\)",
        "dotnet": r"^\s+at (?P<function>[^(]+)\(.*\) in (?P<path>.+):line (?P<line>\d+)$",
        "javascript": r"^\s+(?:at|\u276f) (?:async )?(?:(?P<function>.+?) \(?)?"
        r"(?:file://)?(?P<path>[^\s()]+?):(?P<line>\d+):\d+\)?(?: \{)?$",
        "go": r"^\s+(?P<path>\S+\.(?:go|s)):(?P<line>\d+)(?: \+0x\w+.*)?$",
        "julia": r"^\s+@ (?:\S+ )?(?P<path>\S+):(?P<line>\d+)"
        r"|^\s*\[\d+\] (?P<function>[^(]+).* at (?P<path__2>\S+):(?P<line__2>\d+)",
        "ruby": r"^\s*(?:from |# )(?P<path>[^\s:]+):(?P<line>\d+):in [`'](?P<function>.*)'$",
        "elixir": r"^\s+(?:\(\w[^)]*\) )?(?P<path>\S+\.(?:exs?|erl)):(?P<line>\d+): (?P<function>\S+/\d|\(test\))",
    }.items()
}
# Go and Julia name the function on the line above its place.
_FUNCTION_ABOVE = re.compile(
    r"^\s*(?:\[\d+\] (?P<function>[^(]+)|(?:[^\s(]*/)?[\w-]+\.(?P<function__2>\S+)\([^()]*\)$)"
)
_BETWEEN_FRAMES = re.compile(
    r"^\s+at |^\s+\.\.\. \d+ (?:more|common)|^\s*(?:Caused by|Suppressed|caused by): |^\s*Stacktrace:|^goroutine \d"
    rf"|^created by |^panic\(|^\[signal |{_FUNCTION_ABOVE.pattern}|^in expression starting at|^\s*>? ?\d+ ?\||^\s+\|"
)
_CAUSED_BY = re.compile(r"^\s*[Cc]aused by: ")
_TYPE = re.compile(
    r"(?<![\w.$])(?!LoadError|InitError|Exception in thread)"
    r"((?:[\w$]+(?:\.|::))*\w*(?:Error|Exception|Failure))\b|^\s*(panic):"
)
_HEADING = re.compile(r"^\s*(?:Exception in thread|Unhandled exception|Uncaught|panic: |fatal error: |ERROR: |\*\* \()")
_MARKED_SOURCE = re.compile(r"^\s*> *\d+ \|(.*)")
_PANIC = re.compile(r"panicked at (?:'(?P<message>.*)', )?(?P<path>[^\s:]+):(?P<line>\d+):\d+:?$")
_AFTER_PANIC = re.compile(r"^$|^\s*(?:note: |stack backtrace:|thread '|test \S+ \.\.\. )|^error")
_RUST_FRAME = re.compile(r"^\s+at (?P<path>\S+?):(?P<line>\d+)(?::\d+)?$")
_MAX_MESSAGE_LINES = 12


def frames_in(rows: list[Numbered]) -> tuple[str | None, tuple[Frame, ...]]:
    """The language of the first stack among these lines, and its frames."""
    language = next(filter(None, (_language(text) for _, text in rows)), None)
    frames = [
        Frame.of({"path": ""} | groups_of(_FUNCTION_ABOVE.match(above)) | groups_of(found))
        for (_, above), (_, text) in pairwise([(0, ""), *rows])
        if language and (found := _FRAMES[language].match(text))
    ]
    return language, tuple(frames)


def marked_statement(rows: list[Numbered]) -> str | None:
    """Jest's listing marks the line that failed."""
    return next((found[1].strip() for _, text in rows if (found := _MARKED_SOURCE.match(text))), None)


def error_type_in(text: str) -> str | None:
    found = _TYPE.search(text)
    return found and found[found.lastindex or 0]


def is_stack(text: str) -> bool:
    return bool(_language(text) or (_BETWEEN_FRAMES.match(text) and not _CAUSED_BY.match(text)))


def _language(text: str) -> str | None:
    return next((language for language, pattern in _FRAMES.items() if pattern.match(text)), None)


def read_stack_trace(anchor: Anchor) -> Report | None:
    kind = error_type_in(anchor.text)
    if not kind and not _HEADING.match(anchor.text):
        return None
    below = list(islice(anchor.below(), _MAX_MESSAGE_LINES))
    start = next((n for n, (_, text) in enumerate(below) if is_stack(text)), None)
    # An error in between owns the stack, unless it is indented as a part of this one.
    if start is None or any(_starts_another(text, anchor.text) for _, text in below[:start]):
        return None
    stack: list[Numbered] = []
    for (number, text), (_, following) in pairwise([*islice(anchor.below(), start, start + 300), (0, "")]):
        if not (is_stack(text) or _CAUSED_BY.match(text) or (not text and is_stack(following))):
            break
        stack.append((number, text))
    causes = [row for row in stack if _CAUSED_BY.match(row[1])]
    # The last cause has the innermost frames.
    language, frames = frames_in([row for row in stack if causes and row[0] > causes[-1][0]] + stack)
    if not frames:
        return None
    message = [(anchor.number, anchor.text), *below[:start]]
    headline = re.sub(r'^\s*Exception in thread "[^"]*" | \[recovered.*\]$', "", anchor.text)
    gist = first_paragraph([headline, *(text for _, text in below[:start])])
    said = [row for row in message if row[1]]
    if anchor.text.endswith(("Error", "Exception")):  # with no message of its own, it only passes its cause on
        said = [row for row in (*message, *causes) if _CAUSED_BY.match(row[1])][-1:] + said
    return Report(
        message=tuple(dict.fromkeys(numbers(said))),
        lines=numbers(message, stack),
        gist=(*gist, *(text.strip() for _, text in causes[-1:])),
        error_type=kind,
        frames=frames,
        causes=numbers(causes),
        language=language,
        stack_varies=bool(re.search(r"timed out|StackOverflow|OutOfMemory|stack size exceeded", anchor.text)),
        crash=language == "go",
    )


def _starts_another(text: str, first: str) -> bool:
    return indent(text) <= indent(first) and bool(_HEADING.match(text) or _TYPE.match(text.lstrip()))


def read_go_race(anchor: Anchor) -> Report | None:
    if anchor.text != "WARNING: DATA RACE":
        return None
    body = until_matching(re.compile(r"^={18}$"), islice(anchor.below(), 300))
    stacks = [list(rows) for is_stack, rows in groupby(body, lambda row: indent(row[1]) > 0) if is_stack]
    # Either access may come first.
    accesses = sorted((frames_in(rows)[1] for rows in stacks[:2]), key=lambda stack: [str(frame) for frame in stack])
    frames = (*chain(*accesses), *frames_in(list(chain(*stacks[2:])))[1])
    return Report((anchor.number,), (anchor.number, *numbers(body)), (anchor.text,), "data race", frames, language="go")


def read_rust_panic(anchor: Anchor) -> Report | None:
    if not (found := groups_of(_PANIC.search(anchor.text))):
        return None
    said = [] if "message" in found else until_matching(_AFTER_PANIC, islice(anchor.below(), _MAX_MESSAGE_LINES))
    after = replace(anchor, number=said[-1][0]) if said else anchor
    stack = while_matching(re.compile(r"^\s*(?:note: |stack backtrace:)|^\s+\d+: |^\s+at "), after.below())
    callers = [Frame.of(groups_of(frame)) for _, text in stack if (frame := _RUST_FRAME.match(text))]
    return Report(
        message=(anchor.number, *numbers(said)),
        lines=(anchor.number, *numbers(said, stack)),
        gist=first_paragraph([text for _, text in said] or [found.get("message", "panicked")]),
        error_type="panic",
        frames=(Frame.of(found), *callers),
        language="rust",
    )
