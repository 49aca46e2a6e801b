"""Reads what compute-sanitizer prints. Pure."""

import re

from gpu_probes.models.sanitize import Fault

_PREFIX = "========= "
_MAX_FAULTS = 20
_LONGEST_LINE = 4000
_REPORT_CHARACTERS = 1500
_KIND = re.compile(
    r"Invalid __\w+__ \w+|Uninitialized __\w+__ memory \w+|Barrier error detected|Host API memory access error"
    r"|Malloc/Free error|Race(?= reported between)"
)
# Releases differ: `at k(int *)+0x70 in a.cu:14`, `at k():0x70 in a.cu:14`, and `at 0x70 in a.cu:14:k(int *)`.
_PLACES = tuple(
    re.compile(r"(?:^|access |Device Frame:) *" + pattern)
    for pattern in (
        r"at 0x[0-9a-f]+ in (?:(?P<file>[^\s:]+):(?P<line>\d{1,9}):)?(?P<kernel>.+)",
        r"(?:at |(?<=Frame:) *)(?P<kernel>.+?)[+:]0x[0-9a-f]+(?: in (?P<file>.+):(?P<line>\d{1,9}))?",
    )
)
_SUMMARY = re.compile(r"(?:ERROR|RACECHECK) SUMMARY: (\d+)")


def faults(tool: str, output: str) -> list[Fault]:
    """Each once, although the tool reports it for every thread."""
    found: dict[object, Fault] = {}
    for lines in _reports(output):
        if kind := _KIND.search(lines[0]):
            fault = _fault(tool, "Shared memory race" if kind[0] == "Race" else kind[0], lines)
            found.setdefault((fault.kind, fault.kernel, fault.file, fault.line), fault)
    return list(found.values())[:_MAX_FAULTS]


def trouble(output: str) -> str | None:
    """For output with no faults: why it does not show a clean run either."""
    headlines = [lines[0] for lines in _reports(output) if lines[0] != "COMPUTE-SANITIZER"]
    counts = [int(summary[1]) for line in headlines if (summary := _SUMMARY.match(line))]
    errors = [line for line in headlines if line.startswith("Error")]
    if counts and not any(counts) and not errors:
        return None
    return errors[-1] if errors else next(iter(headlines), "no summary")


def _reports(output: str) -> list[list[str]]:
    """A report is a line and the indented ones after it. The test's own output may come before the prefix."""
    reports: list[list[str]] = []
    for line in output.splitlines():
        before, _, text = line[:_LONGEST_LINE].partition(_PREFIX)
        # pytest draws its headings with the same sign.
        if not text.strip() or before.endswith("=") or text.endswith("=="):
            continue
        if not text.startswith(" "):
            reports.append([text.strip()])
        elif reports:
            reports[-1].append(text.strip())
    return reports


def _fault(tool: str, kind: str, lines: list[str]) -> Fault:
    report = "\n".join(lines)[:_REPORT_CHARACTERS]
    places = [(line, place) for line in lines if (place := _place(line))]
    if not places:
        return Fault(tool, kind, report=report)
    # The access may be in a device function. The last frame is the kernel that called it.
    access = places[0][1]
    outermost = next((place for line, place in reversed(places) if line.startswith("Device Frame")), access)
    file = access["file"] and access["file"].removeprefix("./")
    return Fault(tool, kind, outermost["kernel"], file, int(access["line"] or 0) or None, report)


def _place(line: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(line) for pattern in _PLACES)), None)
