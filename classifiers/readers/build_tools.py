"""What CMake and Gradle say went wrong, and the diff with which a formatter or a check fails."""

import re

from classifiers.readers.report import (
    Anchor,
    Frame,
    Report,
    first_paragraph,
    groups_of,
    indent,
    numbers,
    until_matching,
    while_matching,
)

_CMAKE = re.compile(
    r"^\s*CMake Error (?:at (?P<path>.+?):(?P<line>\d+)(?: \((?P<statement>\w+)\))?|in (?P<path__2>\S+)):$"
)
_CMAKE_CALL = re.compile(r"^\s+(?P<path>\S+):(?P<line>\d+) \((?P<statement>\w+)\)$")
_IN_DIFF = re.compile(r"^(?!diff )(?:[-+ @\\]|$|index |(?:new|deleted) file |Binary files )")
_CHANGE = re.compile(r"(?!--- |\+\+\+ )[-+]")
_MAX_CHANGES = 40


def read_cmake(anchor: Anchor) -> Report | None:
    if not (found := _CMAKE.match(anchor.text)):
        return None
    deeper = re.compile(rf"^$|^ {{{indent(anchor.text) + 1}}}|^\s*Call Stack \(most")
    below = while_matching(deeper, anchor.below())
    end = next((n for n, (_, text) in enumerate(below) if text.lstrip().startswith("Call Stack")), len(below))
    if not (message := [row for row in below[:end] if row[1]]):
        return None
    calls = [Frame.of(groups_of(call)) for _, text in below[end:] if (call := _CMAKE_CALL.match(text))]
    # CMake wraps its text, so a longer path moves the line breaks.
    gist = " ".join(text.strip() for _, text in message[:8])
    lines = (anchor.number, *numbers(below))
    frames = (Frame.of(groups_of(found)), *calls)
    return Report(numbers(message), lines, first_paragraph([gist]), "CMake Error", frames, (anchor.number,))


def read_gradle(anchor: Anchor) -> Report | None:
    """Each cause stands under the last, behind a `>`."""
    if anchor.text != "* What went wrong:":
        return None
    body = [row for row in until_matching(re.compile(r"^\* \w|^={20}|^BUILD FAILED"), anchor.below()) if row[1]]
    causes = [row for row in body if row[1].lstrip().startswith("> ")]
    if not causes:
        return None
    innermost = max(causes, key=lambda row: indent(row[1]))
    message = (innermost[0], *(number for number, _ in body if number != innermost[0]))
    return Report(message, (anchor.number, *numbers(body)), (body[0][1], innermost[1].strip(" >")))


def read_diff(anchor: Anchor) -> Report | None:
    is_bare = anchor.text.startswith("--- ") and next(anchor.below(), (0, ""))[1].startswith("+++ ")
    if not (is_bare or anchor.text.startswith(("diff --git ", "diff -u"))):
        return None
    body = while_matching(_IN_DIFF, anchor.below())
    if is_bare:  # the next file's begins the same way
        body = until_matching(re.compile(r"^--- "), iter(body))
    changes = [text for _, text in body if _CHANGE.match(text)][:_MAX_CHANGES]
    return Report((anchor.number,), (anchor.number, *numbers(body)), (anchor.text.partition("\t")[0], *changes))
