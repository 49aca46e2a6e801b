"""A failed check of GoogleTest, Catch2 or doctest."""

import re
from dataclasses import replace
from itertools import islice

from classifiers.readers.report import (
    Anchor,
    Frame,
    Report,
    first_paragraph,
    groups_of,
    numbers,
    until_matching,
    while_matching,
)

CPP = "c++"
_PLACE = r"(?P<path>\S+?)[:(](?P<line>\d+)\)?"
_MAX_LINES = 30
_GTEST = re.compile(rf"^(?:unknown file|{_PLACE}): Failure$")
_GTEST_END = re.compile(rf"^\[[ A-Z=-]{{10}}\]|{_GTEST.pattern}|^(?:Google Test trace|Stack trace):")
_GTEST_DETAIL = re.compile(r"^\s|^(?:Expected|Actual|With diff|@@|[+-])|evaluates to")
_CATCH2 = re.compile(rf"^{_PLACE}: FAILED:$")
_CATCH2_BODY = re.compile(r"^  |^(?:with|due to|because|explicitly) .*:$")
_DOCTEST = re.compile(rf"^{_PLACE}: (?:FATAL )?ERROR: (?P<message>(?:test case|[A-Z_]+\( ).*)")
_DOCTEST_CHECK = re.compile(r"(?P<statement>[A-Z_]+\( .* \)) (?P<said>(?:is NOT|THREW|did NOT|threw) .*)")


def read_googletest(anchor: Anchor) -> Report | None:
    found = _GTEST.match(anchor.text)
    below = until_matching(_GTEST_END, islice(anchor.below(), _MAX_LINES)) if found else []
    if not below or not below[0][1]:
        return None
    # Whatever the test prints next follows without a break.
    body = below[:1] + while_matching(_GTEST_DETAIL, iter(below[1:]))
    place = groups_of(found)
    return Report(
        message=(anchor.number, *numbers(body)) if place else numbers(body),
        lines=(anchor.number, *numbers(below if len(below) < _MAX_LINES else body)),
        gist=first_paragraph([text for _, text in (below if body[0][1] == "Failed" else body)], most=8),
        error_type="Failure" if place else "C++ exception",
        frames=(Frame.of(place),) if place else (),
        language=CPP,
    )


def read_catch2(anchor: Anchor) -> Report | None:
    if not (found := _CATCH2.match(anchor.text)):
        return None
    body = [
        row
        for row in until_matching(re.compile("^$"), islice(anchor.below(), _MAX_LINES))
        if _CATCH2_BODY.match(row[1])
    ]
    check = while_matching(re.compile("^  "), iter(body))
    reason = body[len(check) :]
    frame = replace(Frame.of(groups_of(found)), statement=" ".join(text.strip() for _, text in check) or None)
    heading = reason[0][1] if reason else ""
    is_thrown = heading.startswith("due to") and len(reason) > 1
    # Catch2 wraps its text, so longer values move the line breaks.
    said = " ".join(text.strip() for _, text in reason[is_thrown:]) or "FAILED"
    return Report(
        message=numbers(reason[1:]) if is_thrown else (anchor.number, *numbers(body)),
        lines=(anchor.number, *numbers(body)),
        gist=(said,),
        error_type="Failure" if not is_thrown else "signal" if "fatal" in heading else "C++ exception",
        frames=(frame,),
        language=CPP,
        crash=is_thrown and "fatal" in heading,
    )


def read_doctest(anchor: Anchor) -> Report | None:
    if not (found := groups_of(_DOCTEST.match(anchor.text))):
        return None
    body = while_matching(re.compile(r"^  \S|^ {10}\S"), islice(anchor.below(), _MAX_LINES))
    found |= groups_of(_DOCTEST_CHECK.match(found["message"]))
    said, lines = found.get("said", found["message"]), (anchor.number, *numbers(body))
    kind = "signal" if "CRASHED" in said else "C++ exception" if "THREW" in said else "Failure"
    gist = first_paragraph([said, *(text for _, text in body)])
    return Report(lines, lines, gist, kind, (Frame.of(found),), language=CPP, crash=kind == "signal")
