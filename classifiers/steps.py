"""Finds a job's steps, and which of them failed, from the marks that CI systems leave in a log."""

import re
from collections import Counter, deque
from dataclasses import dataclass

from classifiers.cleaning import printable
from classifiers.log import Block, clip
from classifiers.markers import POST_STEP, Mark, find_markers

MAX_FAILED_STEPS = 50
# An action that fails says so in its last lines. An `##[error]` further up is only an annotation.
_LAST_WORDS = 3


@dataclass
class Step:
    name: str | None
    first: int
    last: int = 0
    # The first line after the echoed script.
    output: int = 0
    # The line on which the CI system says that the step failed.
    exit_line: int | None = None
    annotation: int | None = None
    # Lines that ran after the failure, and before the CI system reported it.
    cleanup: range = range(0)

    @property
    def lines(self) -> range:
        return range(min(self.output or self.first, self.last), self.last + 1)


class Outline:
    """Fed the log block by block. Keeps the failed steps and the last few, however many there are."""

    def __init__(self) -> None:
        self.truncated_line: int | None = None
        # The end of a failed step that there was no room for.
        self.unlisted_line: int | None = None
        self._failed: list[Step] = []
        # Steps that ended on an annotation, as a failed GitHub action does.
        self._annotated: list[Step] = []
        self._recent: deque[Step] = deque(maxlen=200)
        self._step = Step(None, 1)
        self._system: str | None = None
        self._heading: tuple[str | None, int] | None = None
        self._echoing = self._ended = False
        self._cleanup_from: int | None = None
        self._cleanup = range(0)
        self._job_ends: list[int] = []
        self._last_line = 0

    def read(self, block: Block) -> None:
        for number, marker, found in find_markers(block):
            if marker.only_in in (None, self._system):
                self._note(marker.mark, number, found)

    def close(self, last_line: int) -> None:
        self._end_cleanup(last_line + 1)
        self._next(None, last_line + 1)
        self._last_line = last_line

    def failed_steps(self) -> list[Step]:
        """Where the CI system marks none: the steps with an error annotation, or else the log's last job."""
        first = max((end + 1 for end in self._job_ends if end < self._last_line - _LAST_WORDS), default=1)
        recent = [step for step in self._recent if step.first >= first]
        post = [range(step.first, self._last_line + 1) for step in recent if step.name == POST_STEP]
        cleanup = next((lines for lines in (self._cleanup, *post) if lines.start > first), range(0))
        return (
            sorted(self._failed + self._annotated, key=lambda step: step.first)
            or [step for step in recent if step.annotation]
            or [Step(None, first, self._last_line, cleanup=cleanup)]
        )

    def name_at(self, line: int) -> str | None:
        return next((step.name for step in self._recent if step.first <= line <= step.last), None)

    @property
    def stops_early(self) -> bool:
        """The log has a job's beginning, and breaks off before any failure or in the middle of a later step."""
        failed_until = max((step.last for step in self._failed + self._annotated), default=0)
        running = self._recent and self._recent[-1].first > failed_until and self._recent[-1].name != POST_STEP
        # Buildkite marks no end, and runs only its hooks after a failure.
        running = running and self._system != "buildkite"
        return self._system is not None and not self._ended and bool(running or not failed_until)

    def _note(self, mark: Mark, number: int, found: re.Match[str]) -> None:
        match mark:
            case Mark.HEADER:
                self._system, self._ended = found.lastgroup, False
            case Mark.HEADING:
                self._heading = _name(found), number
            case Mark.START | Mark.START_ECHO if self._cleanup_from is None:
                self._next(_name(found), number)
                self._step.output, self._echoing = number + 1, mark is Mark.START_ECHO
            case Mark.ECHO_END | Mark.SHELL:
                self._end_echo(mark, number)
            case Mark.ANNOTATION:
                self._step.annotation = number
            case Mark.PASSED | Mark.FAILED:
                self._end_cleanup(number)
                self._step.exit_line = None if mark is Mark.PASSED else number
                self._next(None, number + 1)
            case Mark.CLEANUP:
                self._cleanup_from = self._cleanup_from or number
            case Mark.CLEANUP_END:
                self._end_cleanup(number + 1)
            case Mark.END | Mark.END_IF_PASSED:
                self._end_job(number, passed=mark is Mark.END_IF_PASSED)
            case Mark.TRUNCATED:
                self.truncated_line = number

    def _end_echo(self, mark: Mark, number: int) -> None:
        if mark is Mark.ECHO_END and self._echoing:
            self._step.output, self._echoing = number + 1, False
        elif mark is Mark.SHELL and self._heading and not self._echoing and self._heading[1] >= self._step.first:
            self._next(*self._heading)
            self._step.output, self._heading = number + 1, None

    def _end_job(self, number: int, passed: bool) -> None:
        self._end_cleanup(number + 1)
        self._next(None, number)
        self._ended = True
        if passed:
            self._job_ends = [*(end for end in self._job_ends[-2:] if end < number - 1), number]

    def _end_cleanup(self, number: int) -> None:
        if self._cleanup_from:
            self._cleanup = self._step.cleanup = range(self._cleanup_from, number)
            self._cleanup_from = None

    def _next(self, name: str | None, number: int) -> None:
        step, self._step, self._echoing = self._step, Step(name, number), False
        step.last = number - 1
        said_last = step.annotation and (step.cleanup.start or number) - step.annotation <= _LAST_WORDS
        # A runner may add an annotation of its own under a failed step's exit code.
        is_postscript = not step.name and bool(self._failed) and self._failed[-1].last == step.first - 1 == number - 2
        kept = self._failed if step.exit_line else self._annotated if said_last and not is_postscript else None
        if kept is not None:
            kept.append(step)
            if len(kept) > MAX_FAILED_STEPS:
                self.unlisted_line = kept.pop(MAX_FAILED_STEPS // 2).last
        if step.name:
            self._recent.append(step)


def told_apart(steps: list[Step]) -> list[Step]:
    """A step is named after its script's first line, such as `set -e`, which several can share."""
    seen = Counter[str | None]()
    for step in steps:
        seen[step.name] += 1
        if step.name and seen[step.name] > 1:
            step.name = f"{step.name} ({seen[step.name]})"
    return steps


def _name(found: re.Match[str]) -> str | None:
    return printable(clip(found.groupdict().get("name") or "")).strip() or None
