"""`file:line` annotations for the check run. Pure."""

import re
from collections.abc import Sequence
from typing import Any

from app.bot.markdown import clip
from app.triage.assessment import Assessment, Failure
from app.triage.diff_suspects import changed_path
from classifiers.models import Verdict

# One request's worth; a reader takes in no more.
MAX_ANNOTATIONS = 50
# GitHub's runners check out into .../work/NAME/NAME, D:/a/NAME/NAME or, in a container, /__w/NAME/NAME.
_CHECKOUT = re.compile(r".*?/(?:_?work|__w|a)/([^/]+)/\1/(?P<path>.+)")
_OUTSIDE = re.compile(r"^/|^\w:|(?:^|/)(?:\.\.|site-packages|node_modules)/")


def annotations(assessment: Assessment, changed: Sequence[str]) -> list[dict[str, Any]]:
    """Only for failures that are the author's to look at: an annotation cannot be taken back."""
    found = {}
    for job in assessment.jobs:
        for failure in job.failures if job.counts and not job.ruling.verdict.excuses else ():
            if not failure.ruling.verdict.excuses and (annotation := _annotate(failure, changed)):
                found[key_of(annotation)] = annotation
    return list(found.values())[:MAX_ANNOTATIONS]


def key_of(annotation: dict[str, Any]) -> str:
    return f"{annotation['path']}:{annotation['start_line']}"


def repository_path(printed: str, changed: Sequence[str]) -> str | None:
    printed = printed.replace("\\", "/").removeprefix("./")
    if checkout := _CHECKOUT.fullmatch(printed):
        printed = checkout["path"]
    elif printed not in changed and (path := changed_path(printed, changed)):
        return path
    return None if _OUTSIDE.search(printed) else printed


def _annotate(failure: Failure, changed: Sequence[str]) -> dict[str, Any] | None:
    finding = failure.finding
    path = repository_path(finding.path, changed) if finding.path else None
    if path is None or not finding.path_line or finding.path_line >= 2**31:
        return None
    return {
        "path": path,
        "start_line": finding.path_line,
        "end_line": finding.path_line,
        "annotation_level": "failure" if failure.ruling.verdict == Verdict.LEGIT else "warning",
        "title": clip(finding.title, 200),
        "message": clip(f"{finding.text}\n\n{finding.remedy}".strip(), 2000),
    }
