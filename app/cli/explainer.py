"""`--explain`, of `classify` and `evaluate`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from app.cli.rules import complain
from app.core.errors import RemoteError, UserError
from app.core.settings import load_settings
from app.explanations.answer import Dropped, Explanation
from app.explanations.endpoint import Endpoint
from app.explanations.question import MAX_QUESTIONS, Question, is_explainable, question_about
from app.explanations.relevant_diff import split_diff
from classifiers.evaluation import Label, labelled_line_test
from classifiers.log import Log
from classifiers.models import Diagnosis, Finding
from classifiers.reading import read_text

MAX_DIFF_BYTES = 20 << 20


class Explainer:
    FIGURES = ("offered", "answered", "kept", "cited")

    def __init__(self, diff: Path | None) -> None:
        self._endpoint, self._patches = Endpoint(load_settings()), _read_diff(diff) if diff else {}

    def as_json(self, name: str, diagnosis: Diagnosis) -> list[dict[str, Any]]:
        return [
            {"line": finding.line, "signature": finding.signature}
            | (asdict(result) if isinstance(result, Explanation) else {"error": str(result)})
            for finding, result in self._explained(name, diagnosis)
        ]

    def as_text(self, name: str, diagnosis: Diagnosis) -> Iterator[str]:
        for finding, result in self._explained(name, diagnosis):
            if isinstance(result, Explanation):
                heading = f"The language model {result.model} on line {finding.line} (it may be wrong):"
                cited = (f"  > {line.place} | {line.text}" for line in result.citations)
                yield "\n".join([heading, f"  {result.text}", *cited, ""])

    def judge(self, label: Label, diagnosis: Diagnosis, log: Log) -> list[tuple[str, bool]]:
        """One question for each log. A dropped answer counts as a miss, since its reader gets nothing."""
        if not label.lines or not (first := next(self._questions(diagnosis), None)):
            return []
        (finding, question), is_labelled = first, labelled_line_test(label.lines, log)
        result = self._ask(label.file, finding, question)
        cited = [line.number for line in result.citations if not line.path] if isinstance(result, Explanation) else []
        is_offered = any(is_labelled(line.number) for line in question.lines.values())
        marks = (is_offered, not isinstance(result, RemoteError), bool(cited), any(map(is_labelled, cited[:1])))
        return list(zip(self.FIGURES, marks, strict=True))

    def _questions(self, diagnosis: Diagnosis) -> Iterator[tuple[Finding, Question]]:
        findings = [f for f in diagnosis.findings if not f.verdict.excuses and is_explainable(f)]
        for finding in findings[:MAX_QUESTIONS]:
            runners_up = diagnosis.runners_up if finding is diagnosis.findings[0] else ()
            yield finding, question_about(finding, runners_up, self._patches)

    def _explained(self, name: str, diagnosis: Diagnosis) -> Iterator[tuple[Finding, Explanation | Exception]]:
        for finding, question in self._questions(diagnosis):
            yield finding, (result := self._ask(name, finding, question))
            # Each further question would wait as long in vain.
            if isinstance(result, RemoteError):
                return

    def _ask(self, name: str, finding: Finding, question: Question) -> Explanation | Exception:
        try:
            return self._endpoint.explain(question)
        except (RemoteError, Dropped) as error:
            why = f"The model's answer was dropped: {error}" if isinstance(error, Dropped) else error
            complain(f"{name}, line {finding.line}: {why}")
            return error


def _read_diff(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        data = file.read(MAX_DIFF_BYTES + 1)
    if len(data) > MAX_DIFF_BYTES:
        raise UserError(f"{path} is larger than {MAX_DIFF_BYTES >> 20} MB.")
    text = read_text(data, "replace")
    if not (patches := split_diff(text)) and text.strip():
        raise UserError(f"{path} has no changed lines as `git diff --no-color` prints them.")
    return patches
