"""Hands each line that sounds like trouble to the reader that knows its form."""

from collections.abc import Iterable, Iterator

from classifiers.log import Log
from classifiers.readers import build_tools, cpp_tests, diagnostics, native, pytest_reports, stack_traces, tracebacks
from classifiers.readers.report import Anchor, Report

# The narrower form first, where two could read one line.
_READERS = (
    tracebacks.read_traceback,
    tracebacks.read_dump,
    pytest_reports.read_broken_conftest,
    native.read_sanitizer,
    native.read_compute_sanitizer,
    native.read_valgrind,
    native.read_signal,
    native.read_assertion,
    native.read_uncaught,
    cpp_tests.read_googletest,
    cpp_tests.read_catch2,
    cpp_tests.read_doctest,
    stack_traces.read_go_race,
    stack_traces.read_rust_panic,
    build_tools.read_diff,
    diagnostics.read_linker,
    build_tools.read_cmake,
    build_tools.read_gradle,
    diagnostics.read_annotated_source,
    diagnostics.read_fortran,
    diagnostics.read_diagnostic,
    stack_traces.read_stack_trace,
)


def read_reports(log: Log, anchors: Iterable[int], bounds: range) -> Iterator[Report]:
    """In the order of the log. A line of one report starts no other."""
    taken: set[int] = set()
    for number in sorted(anchors):
        if number not in taken:
            anchor = Anchor(log, number, bounds)
            if report := next(filter(None, (read(anchor) for read in _READERS)), None):
                taken.update(report.lines)
                yield report
