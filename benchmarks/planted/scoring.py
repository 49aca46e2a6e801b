"""Runs `citriage classify --json` on planted logs and compares its findings with the plants."""

import hashlib
import json
import math
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]

FIGURES = {
    "line": "first finding is the cause",
    "verdict": "verdict",
    "excused": "real failures excused",
    "shared": "different faults that share a signature",
    "unstable": "the same fault with two signature sets",
    "second": "second fault found",
    "path": "path right",
    "stopped": "stopped_early right",
    "retried": "tests that passed on retry reported",
}
LOWER_IS_BETTER = ("excused", "shared", "unstable", "retried")
# More findings than this for one fault is listed as a miss.
_FEW_FINDINGS = 2
_LOGS_PER_COMMAND = 500


@dataclass(frozen=True)
class Score:
    """One failing log."""

    file: Path
    row: Row
    result: Row
    figures: dict[str, bool]

    @property
    def misses(self) -> list[str]:
        wrong = [name for name, counts in self.figures.items() if counts == (name in LOWER_IS_BETTER)]
        return wrong + (["few"] if self.row["faults"] == 1 and len(self.result["findings"]) > _FEW_FINDINGS else [])


def is_left_out(project: str) -> bool:
    """A third of the projects is never looked at while the classifier is developed."""
    return hashlib.sha256(project.encode()).digest()[0] % 3 == 0


def score(folders: Sequence[Path], command: Sequence[str]) -> list[Score]:
    labels = {
        folder / row["file"]: (folder, row)
        for folder in folders
        for row in map(json.loads, (folder / "labels.jsonl").read_text().splitlines())
    }
    results = _classify([folder / row[key] for folder, row in labels.values() for key in ("file", "again")], command)
    scores = []
    for file, (folder, row) in labels.items():
        first, again = results[file], results[folder / row["again"]]
        figures = dict(_judge(row, first), unstable=_signatures(first["findings"]) != _signatures(again["findings"]))
        if "other" in row:
            other = folder / row["other"]
            figures["shared"] = bool(_identity(row, first) & _identity(labels[other][1], results[other]))
        again_row = {**row, "lines": row["again_lines"], "second_lines": row.get("again_second_lines", [])}
        scores.append(Score(file, row, first, figures))
        scores.append(Score(folder / row["again"], again_row, again, dict(_judge(again_row, again))))
    return scores


def summary(scores: Sequence[Score]) -> Iterator[str]:
    yield f"{len(scores)} logs of {len({score.row['project'] for score in scores})} projects"
    for name, title in FIGURES.items():
        if marks := _marks(scores, name):
            note = "  (lower is better)" if name in LOWER_IS_BETTER else ""
            yield f"{title:42} {sum(marks) / len(marks):6.1%}  {sum(marks)}/{len(marks)}{note}"
    yield f"{'findings for one fault, 95th percentile':42} {_findings_percentile(scores):6}"


def breakdown(scores: Sequence[Score], key: str) -> Iterator[str]:
    groups = defaultdict(list)
    for score in scores:
        for value in (score.row[key] or ["plain"]) if key == "dress" else [score.row[key]]:
            groups[value].append(score)
    width = max(map(len, groups))
    yield f"{key:{width}} {''.join(f'{name:>10}' for name in FIGURES)}  findings"
    for value, group in sorted(groups.items()):
        cells = (f"{sum(marks)}/{len(marks)}" if (marks := _marks(group, name)) else "" for name in FIGURES)
        yield f"{value:{width}} {''.join(f'{cell:>10}' for cell in cells)}{_findings_percentile(group):10}"


def describe_miss(score: Score) -> str:
    first = score.result["findings"][0]
    return (
        f"{score.file} [{score.row['tool']}; {score.row['fault']}] missed {', '.join(score.misses)}; wanted line "
        f"{score.row['lines'][0][0]}, got {score.result['verdict']}, line {first['line']}: {first['text'].strip()[:99]}"
    )


def _classify(files: list[Path], command: Sequence[str]) -> dict[Path, Row]:
    results: dict[Path, Row] = {}
    for start in range(0, len(files), _LOGS_PER_COMMAND):
        batch = files[start : start + _LOGS_PER_COMMAND]
        output = subprocess.run([*command, "classify", "--json", *batch], stdout=subprocess.PIPE, check=True).stdout
        results.update(zip(batch, map(json.loads, output.splitlines()), strict=True))
    return results


def _judge(row: Row, result: Row) -> Iterator[tuple[str, bool]]:
    findings, second_lines = result["findings"], row.get("second_lines", [])
    planted = [finding for finding in findings if _inside(finding, row["lines"])]
    # Of two independent faults, either may come first.
    yield "line", _inside(findings[0], row["lines"] + second_lines)
    yield "verdict", result["verdict"] in row["verdicts"]
    if row["verdicts"] == ["legit"]:
        yield "excused", result["verdict"] in ("flaky", "infra", "upstream")
    if second_lines:
        yield "second", bool(planted) and any(_inside(finding, second_lines) for finding in findings)
    if "path" in row:
        # The finding has the path as the tool printed it: absolute, or from another folder.
        path = f"/{(planted or findings)[0]['path']}".replace("/../", "/").replace("/./", "/")
        yield "path", path.endswith(f"/{row['path']}") or f"/{row['path']}".endswith(path)
    if "stopped_early" in row:
        yield "stopped", (result.get("stopped_early") is not None) == row["stopped_early"]
    if "retried_tests" in row:
        reported = result["failed_tests"] + [finding["test"] or "" for finding in findings]
        yield "retried", any(test in name for test in row["retried_tests"] for name in reported)


def _identity(row: Row, result: Row) -> set[str]:
    """The signatures that stand for the planted fault: on its lines or, failing that, the first finding's."""
    findings = [finding for finding in result["findings"] if not _inside(finding, row.get("second_lines", []))]
    planted = [finding for finding in findings if _inside(finding, row["lines"])] or findings[:1]
    return _signatures([finding for finding in planted if not finding["generic"]])


def _signatures(findings: list[Row]) -> set[str]:
    return {finding["signature"] for finding in findings}


def _inside(finding: Row, ranges: list[list[int]]) -> bool:
    return any(first <= finding["line"] <= last for first, last in ranges)


def _marks(scores: Sequence[Score], figure: str) -> list[bool]:
    return [score.figures[figure] for score in scores if figure in score.figures]


def _findings_percentile(scores: Sequence[Score]) -> int:
    counts = sorted(len(score.result["findings"]) for score in scores if score.row["faults"] == 1)
    return counts[math.ceil(0.95 * len(counts)) - 1] if counts else 0
