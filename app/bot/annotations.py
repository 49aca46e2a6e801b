"""`file:line` annotations for the check run. Pure."""

from typing import Any

from app.bot.markdown import clip
from app.triage.assessment import Assessment, Failure
from classifiers.models import Verdict

# One request's worth; a reader takes in no more.
MAX_ANNOTATIONS = 50


def annotations(assessment: Assessment) -> list[dict[str, Any]]:
    """Only for failures that are the author's to look at: an annotation cannot be taken back."""
    found = {}
    for job in assessment.jobs:
        for failure in job.failures if job.counts and not job.ruling.verdict.excuses else ():
            if not failure.ruling.verdict.excuses and (annotation := _annotate(failure)):
                found[key_of(annotation)] = annotation
    return list(found.values())[:MAX_ANNOTATIONS]


def key_of(annotation: dict[str, Any]) -> str:
    return f"{annotation['path']}:{annotation['start_line']}"


def _annotate(failure: Failure) -> dict[str, Any] | None:
    finding, path = failure.finding, failure.file
    if path is None or not finding.path_line or finding.path_line >= 2**31:
        return None
    return {
        "path": path,
        "start_line": finding.path_line,
        "end_line": finding.path_line,
        "annotation_level": "failure" if failure.ruling.verdict == Verdict.LEGIT else "warning",
        "title": clip(finding.headline.replace("`", ""), 200),
        "message": clip(f"{finding.text}\n\n{finding.remedy}".strip(), 2000),
    }
