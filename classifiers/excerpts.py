"""Which lines to show for a finding."""

from classifiers.clues import Clue
from classifiers.log import Log
from classifiers.ranking import Ranking
from classifiers.steps import Step

EXCERPT_LINES = 30
_LINES_BEFORE = 10
# Of a report that is too long to show, this many lines after the error line.
_LINES_AFTER = 8


def excerpt_lines(clue: Clue, step: Step, log: Log, ranking: Ranking | None = None) -> range:
    """The report, if a reader knew its form. If not, nothing says where it ends, so the lines around it."""
    start, stop = (step.first, step.last + 1) if step.first <= clue.line <= step.last else (1, log.line_count + 1)
    if step.cleanup and clue.line < step.cleanup.start:
        stop = step.cleanup.start
    own = clue.test.lines if clue.test and not clue.test.form.chatty and clue.line in clue.test.lines else ()
    report = [line for line in (*clue.report.lines, *own[:1], clue.line) if log.text(line).strip() or line == clue.line]
    if len(set(report)) > 1 and (clue.hit or clue.test or clue.report.language):
        return _within(range(min(report), max(report) + 1), clue.line)
    if clue.in_source:
        return range(clue.line, clue.line + 1)
    return _around(clue.line, range(start, max(stop, clue.line + 1)), ranking)


def _within(report: range, line: int) -> range:
    last = min(report[-1], max(line + _LINES_AFTER, report[0] + EXCERPT_LINES - 1))
    return range(max(report[0], last - EXCERPT_LINES + 1), last + 1)


def _around(line: int, bounds: range, ranking: Ranking | None) -> range:
    """The window that holds most of the other likely lines, and otherwise starts a little before the line."""
    latest = max(min(line, bounds.stop - EXCERPT_LINES), bounds.start)
    starts = range(min(max(line - EXCERPT_LINES + 1, bounds.start), latest), latest + 1)
    near = [
        (c.line, chance) for c, chance in (ranking.chances if ranking else []) if abs(c.line - line) < EXCERPT_LINES
    ]

    def worth(first: int) -> float:
        held = sum(chance for other, chance in near if first <= other < first + EXCERPT_LINES)
        return held - 0.002 * abs(line - _LINES_BEFORE - first)

    first = max(starts, key=worth)
    return range(first, min(first + EXCERPT_LINES, bounds.stop))
