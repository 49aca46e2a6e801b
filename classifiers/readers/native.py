"""Failures of native programs: sanitizers' and valgrind's reports, failed assertions, and uncaught C++ exceptions."""

import re
from itertools import groupby, islice

from classifiers.paths import is_library
from classifiers.readers.report import (
    Anchor,
    Frame,
    Numbered,
    Report,
    groups_of,
    numbers,
    until_matching,
    while_matching,
)

_SANITIZER = re.compile(
    r"(?:ERROR|WARNING): (?P<tool>\w+Sanitizer): (?P<type>.+?)(?: on | \(|:| in thread| 0x|$)"
    r"|(?<![^\s:])(?P<path>[^\s:]+):(?P<line>\d+):\d+: (?P<message>runtime error: .*)"
)
_STACK = re.compile(r"^\s*#\d+ ")
_FRAME = re.compile(r"^\s*#\d+ (?:0x\w+ in )?(?P<function>.+?) (?P<path>[^\s(]+?):(?P<line>\d+)(?::\d+)?(?: \(.*\))?$")
_BARE_FRAME = re.compile(r"^\s*#\d+ (?:0x\w+ in )?(?P<function>\S.*?) (?:<null> )?\((?P<path>[^\s()]+)\+0x\w+\)")
_ACCESS = re.compile(
    r"(?i:^\s*(?:previous )?(?:atomic )?(?:read|write) of size|^(?:in)?direct leak of|signal is caused by)"
)
_GPU_SANITIZER = re.compile(
    r"^========= (?!ERROR SUMMARY|RACECHECK|COMPUTE-|Target app|Error: process)(?P<message>\S.*)"
)
_GPU_FRAME = re.compile(
    r"(?: at |Device Frame: ?)(?:0x\w+ in )?(?P<function>[^+]+?)(?:\+0x\w+)? in (?P<path>[^\s:]+):(?P<line>\d+)"
    r"| at 0x\w+ in (?P<path__2>[^\s:]+):(?P<line__2>\d+):(?P<function__2>.+)|(?: at )(?P<function__3>[^+]+)\+0x\w+$"
)
_VALGRIND = re.compile(r"^==\d+== (?P<message>\S.*)")
_VALGRIND_FRAME = re.compile(r"(?:at|by) 0x\w+: (?P<function>.+) \((?P<path>[^\s:]+):(?P<line>\d+)\)$")
_ASSERT = re.compile(
    r"(?<![^\s:])(?P<path>[^\s:]+):(?P<line>\d+): (?P<function>.+?): (?:block: \[.*?\] ?, thread: \[.*?\],? )?"
    r"(?P<message>Assertion .(?P<statement>.*). failed)"
)
_SIGNAL = re.compile(r"(?:Program|Thread \d+ \S+) (?:received|terminated with) signal (SIG(?:SEGV|FPE|ABRT|BUS|ILL))")
_DEBUGGER_FRAME = re.compile(r"(?m)^#\d+ +(?:0x\w+ in )?(?P<function>[^\s(]+).* at (?P<path>\S+):(?P<line>\d+)$")
_TERMINATE = re.compile(r"terminate called after throwing an instance of '(?P<type>.*)'")
_RAISED_FROM = re.compile(r"^Exception raised from (?P<function>.+) at (?P<path>\S+):(?P<line>\d+)")


def read_sanitizer(anchor: Anchor) -> Report | None:
    # Runners that show only the end of a test's output cut the heading off.
    heading = "ERROR: LeakSanitizer: detected memory leaks:" if anchor.text.startswith("Direct leak") else anchor.text
    if not (found := groups_of(_SANITIZER.search(heading))):
        return None
    if "message" in found:  # undefined behaviour has a stack only on request
        body = while_matching(
            re.compile(rf"{_STACK.pattern}|^$|: note: |^ [\s\da-f^~]+$|^SUMMARY: Undef"), anchor.below()
        )
        frames = (*_stacks(body)[0], Frame.of(found))
        lines = (anchor.number, *numbers(body))
        return Report((anchor.number,), lines, (found["message"],), "undefined behaviour", frames)
    body = until_matching(re.compile(rf"^SUMMARY: |{_SANITIZER.pattern}|^\[[ A-Z=-]{{10}}\]"), anchor.below())
    summary = while_matching(re.compile("^SUMMARY: "), islice(anchor.below(), len(body), len(body) + 1))
    body = [*body, *summary] if summary else while_matching(re.compile(rf"^$|^\s|^==|{_ACCESS.pattern}"), iter(body))
    accesses = [row for row in body if _ACCESS.search(row[1])][:2]
    gist, stacks = [f"{found['tool']}: {found['type']}"], _stacks(body)
    if found["type"] == "data race":  # either access may come first
        stacks = sorted(stacks[:2], key=lambda stack: [(f.path, f.line or 0) for f in stack if not is_library(f.path)])
    else:
        gist += [re.sub(r"^==\d+==| at 0x.*", "", text).strip() for _, text in accesses[:1]]
    if found["tool"] == "LeakSanitizer":  # many callers allocate through one helper
        gist += [frame.function or "" for frame in stacks[0] if not is_library(frame.path)][:3]
    message, lines = (anchor.number, *numbers(accesses)), (anchor.number, *numbers(body))
    is_fatal = found["tool"] not in ("LeakSanitizer", "ThreadSanitizer")
    return Report(message, lines, tuple(gist), found["type"], stacks[0], crash=is_fatal)


def _stacks(body: list[Numbered]) -> list[tuple[Frame, ...]]:
    """Never empty."""
    runs = (rows for is_stack, rows in groupby(body, lambda row: bool(_STACK.match(row[1]))) if is_stack)
    places = ([groups_of(_FRAME.match(text) or _BARE_FRAME.match(text)) for _, text in rows] for rows in runs)
    return [tuple(Frame.of(place) for place in stack if place) for stack in places] or [()]


def read_compute_sanitizer(anchor: Anchor) -> Report | None:
    if not (found := _GPU_SANITIZER.match(anchor.text)):
        return None
    body = while_matching(re.compile(r"^=========  "), anchor.below())
    about = until_matching(re.compile("Saved host backtrace|Host Frame"), iter(body))
    places = (groups_of(_GPU_FRAME.search(text)) for text in (anchor.text, *(text for _, text in about)))
    kind = re.sub(r"^(?:Error|ERROR|Warning): | (?:of size|between|detected|at|due to) .*", "", found["message"])
    return Report(
        message=(anchor.number, *numbers(about)),
        lines=(anchor.number, *numbers(body)),
        gist=(re.sub(r" in block \(.*|\[\d+ hazards?\]", "", found["message"]),),
        error_type=kind,
        frames=tuple(Frame.of({"path": ""} | place) for place in places if place),
    )


def read_valgrind(anchor: Anchor) -> Report | None:
    found = _VALGRIND.match(anchor.text)
    body = while_matching(re.compile(r"^==\d+==  "), anchor.below()) if found else []
    if not found or not body:
        return None
    frames = tuple(Frame.of(groups_of(frame)) for _, text in body if (frame := _VALGRIND_FRAME.search(text)))
    gist = found["message"].partition(" in loss record")[0]
    return Report((anchor.number,), (anchor.number, *numbers(body)), (gist,), "memory error", frames)


def read_signal(anchor: Anchor) -> Report | None:
    """gdb's and gfortran's. gfortran puts each frame's place on a line of its own."""
    if not (found := _SIGNAL.match(anchor.text)):
        return None
    body = while_matching(re.compile(r"^$|^#\d+ |^\s+at |^Backtrace|^0x\w+ in |^\d+\t|^\w+ \(.*\) at "), anchor.below())
    joined = "\n".join(text for _, text in body).replace("\n\t", " ")
    frames = tuple(Frame.of(groups_of(frame)) for frame in _DEBUGGER_FRAME.finditer(joined))
    return Report((anchor.number,), (anchor.number, *numbers(body)), (found[1],), found[1], frames, crash=True)


def read_assertion(anchor: Anchor) -> Report | None:
    """glibc's and CUDA's `assert`."""
    if not (found := groups_of(_ASSERT.search(anchor.text))):
        return None
    line, on_host = (anchor.number,), " thread: [" not in anchor.text
    return Report(line, line, (found["message"],), "assertion", (Frame.of(found),), crash=on_host)


def read_uncaught(anchor: Anchor) -> Report | None:
    if not (found := _TERMINATE.search(anchor.text)):
        return None
    what = [row for row in islice(anchor.below(), 3) if re.match(r"\s*what\(\): ", row[1])][:1]
    after = Anchor(anchor.log, what[0][0], anchor.bounds) if what else anchor
    stack = while_matching(re.compile(rf"{_RAISED_FROM.pattern}|^frame #\d"), after.below())
    return Report(
        message=numbers(what) or (anchor.number,),
        lines=(anchor.number, *numbers(what, stack)),
        gist=(f"{found['type']}: {what[0][1].partition('(): ')[2].strip() if what else ''}",),
        error_type=found["type"],
        frames=tuple(Frame.of(groups_of(frame)) for _, text in stack if (frame := _RAISED_FROM.match(text))),
        crash=True,
    )
