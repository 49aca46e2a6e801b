"""Compares a diagnosis with what a person, or a model, labelled as the truth."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from classifiers.log import Log
from classifiers.models import Diagnosis, Finding, Verdict
from classifiers.reading import read_text

# In the order of printing. For `excused`, lower is better.
FIGURES = ("line", "excerpt", "step", "verdict", "excused", "caught", "tests")
_MAX_EXCERPT_LINES = 30
# A shorter line may equal a labelled one by chance.
_MIN_REPEAT_CHARACTERS = 20
_EXIT_CODE_ONLY = re.compile(
    r"Process completed with exit code|The process '.*' failed with exit code|Job failed: .*exit|Finished: FAILURE"
    r'|The command ".*" (?:failed and )?exited with|Your build (?:exited|has been stopped)|marked build as failure'
)


class LabelError(Exception):
    """The labels cannot be read. The message names the line and its fault."""


@dataclass(frozen=True)
class Label:
    file: str
    pass_file: str | None
    lines: list[range]
    step_lines: list[range]
    verdicts: list[Verdict]
    # Whether a rerun showed the failure to be intermittent, where that is known.
    intermittent: bool | None
    failed_tests: list[str]


def read_labels(data: bytes) -> list[Label]:
    labels = []
    for number, row in enumerate(read_text(data, "replace").split("\n"), 1):
        try:
            labels += [_label(json.loads(row))] if row.strip() else []
        except (ValueError, RecursionError) as error:
            raise LabelError(f"line {number}: {error}") from None
    if not labels:
        raise LabelError("there are no labels")
    return labels


def judge(label: Label, diagnosis: Diagnosis, log: Log) -> Iterator[tuple[str, bool]]:
    """Each figure that the label can decide, and whether this log counts towards it."""
    first, excused = diagnosis.findings[0], diagnosis.verdict.excuses
    if label.lines:
        yield from _judge_line(first, label.lines, log)
    if label.step_lines:
        inside = any(first.line in lines for lines in label.step_lines)
        yield "step", inside and not _EXIT_CODE_ONLY.search(first.text)
    if label.verdicts:
        yield "verdict", diagnosis.verdict in label.verdicts
    if label.intermittent:
        yield "caught", excused
    elif label.intermittent is False or label.verdicts == [Verdict.LEGIT]:
        yield "excused", excused
    if label.failed_tests:
        yield "tests", _names_all(diagnosis.failed_tests, label.failed_tests)


def labelled_line_test(ranges: list[range], log: Log) -> Callable[[int], bool]:
    """Whether a line is one of the labelled ones, or repeats one."""
    texts = _labelled_texts(ranges, log)
    repeatable = {"".join(text.split()) for text in texts.values()}

    def is_labelled(line: int) -> bool:
        found = "".join(log.text(line).split())
        return line in texts or (len(found) >= _MIN_REPEAT_CHARACTERS and found in repeatable)

    return is_labelled


def _labelled_texts(ranges: list[range], log: Log) -> dict[int, str]:
    texts = {n: log.text(n) for lines in ranges for n in lines[: log.line_count] if n <= log.line_count}
    return {n: text for n, text in texts.items() if text and not _EXIT_CODE_ONLY.search(text)} or texts


def _judge_line(finding: Finding, ranges: list[range], log: Log) -> Iterator[tuple[str, bool]]:
    right = labelled_line_test(ranges, log)(finding.line)
    yield "line", right
    shown = range(finding.excerpt.first_line, finding.excerpt.last_line + 1)
    has_one = not _labelled_texts(ranges, log).keys().isdisjoint(shown)
    yield "excerpt", right or (len(shown) <= _MAX_EXCERPT_LINES and has_one)


def _names_all(reported: tuple[str, ...], expected: list[str]) -> bool:
    """Runners spell one test in many ways, so only a name's last word is compared."""
    words = {word for name in reported for word in re.findall(r"\w+", name)}
    named = all(words.intersection(re.findall(r"\w+", name)[-1:]) for name in expected)
    return named and len(reported) <= 2 * len(expected)


def _label(row: Any) -> Label:
    if not isinstance(row, dict) or not isinstance(row.get("file"), str):
        raise ValueError('each line must be an object with a "file"')
    if not isinstance(row.get("pass_file", ""), str):
        raise ValueError('"pass_file" must be a path')
    if row.get("label") not in (None, "flaky", "legit"):
        raise ValueError('"label" must be "flaky" or "legit"')
    return Label(
        file=row["file"],
        pass_file=row.get("pass_file"),
        lines=_ranges(row, "lines"),
        step_lines=_ranges(row, "step_lines"),
        verdicts=[Verdict(verdict) for verdict in _strings(row, "verdicts")],
        intermittent=row["label"] == "flaky" if row.get("label") else None,
        failed_tests=_strings(row, "failed_tests"),
    )


def _ranges(row: dict[str, Any], key: str) -> list[range]:
    try:
        return [range(first, last + 1) for first, last in row.get(key, [])]
    except (TypeError, ValueError):
        raise ValueError(f'"{key}" must be a list of [first, last] line numbers') from None


def _strings(row: dict[str, Any], key: str) -> list[str]:
    values = row.get(key, [])
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise ValueError(f'"{key}" must be a list of strings')
    return values
