"""Says which of a run's artifacts may hold reports, and which job uploaded each. Pure."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatch
from itertools import pairwise

from app.builds.tables import Execution
from app.integrations.github.artifacts import Artifact
from app.integrations.providers.interface import ReportFile, State

# XML packs to a tenth or less, so a larger artifact is mostly something else, or past the limit anyway.
MAX_ARTIFACT_BYTES = 100 << 20
TOO_LARGE = f"it is larger than the limit of {MAX_ARTIFACT_BYTES >> 20} MB"
# Under a name that says nothing, only something this small is worth a look.
_MAX_UNNAMED_BYTES = 256 << 10
_MAX_PER_JOB = 5
# The upload is a job's last step, or nearly.
_JUST_BEFORE_THE_END = timedelta(seconds=30)
_SURELY = re.compile(r"(?i)[jx]unit|surefire|failsafe|\.xml$|test.?(?:result|report)")
_PERHAPS = re.compile(r"(?i)test|report|result|xml")
_SOMETHING_ELSE = re.compile(
    r"(?i)cov(?:erage|\b)|wheel|binar|screenshot|video|trace|html|sarif|docker|cache|(?<![a-z])(?:s?dist|bin|docs?|logs?)\b"
)
_COVERAGE = re.compile(r"(?i)(?:cov(?:erage)?|cobertura|jacoco)\b[^/]*$")
_WORD = re.compile(r"[a-z]+|\d+(?:\.\d+)*")


def reports_by_job(
    artifacts: Sequence[Artifact], executions: Sequence[Execution], patterns: Sequence[str]
) -> dict[int, list[Artifact]]:
    """By execution. An artifact that might be either of two jobs' is given to neither."""
    marks = {execution.id: _marks(execution.job.name) for execution in executions}
    found: dict[int, list[Artifact]] = defaultdict(list)
    for artifact in artifacts:
        uploader = _uploader(artifact, executions, marks) if _may_hold_reports(artifact, patterns) else None
        # One that is too large to read may still hide a failed job's failures.
        if uploader and (uploader.state == State.FAILED or not is_too_large(artifact)):
            found[uploader.id].append(artifact)
    return {execution_id: own if patterns else _likeliest(own) for execution_id, own in found.items()}


def files_with_reports(files: Sequence[ReportFile], patterns: Sequence[str]) -> list[ReportFile]:
    """Of the single files that a job uploaded. Each costs a request, so a name must promise reports."""
    if patterns:
        names = {file: (file.path, file.path.rpartition("/")[2]) for file in files}
        return [file for file in files if any(fnmatch(name, pattern) for name in names[file] for pattern in patterns)]
    readable = [file for file in files if file.path.lower().endswith((".xml", ".xml.gz", ".zip"))]
    return [
        file for file in readable if _SURELY.search(file.path.removesuffix(".gz")) and not _COVERAGE.search(file.path)
    ]


def is_too_large(artifact: Artifact) -> bool:
    return artifact.size_in_bytes > MAX_ARTIFACT_BYTES


def is_named_like_reports(artifact: Artifact, patterns: Sequence[str]) -> bool:
    """Of those that `reports_by_job` chose. The others were only worth a look."""
    return bool(patterns or _SURELY.search(artifact.name) or _PERHAPS.search(artifact.name))


def _may_hold_reports(artifact: Artifact, patterns: Sequence[str]) -> bool:
    if artifact.expired:
        return False
    if patterns:
        return any(fnmatch(artifact.name, pattern) for pattern in patterns)
    if _SURELY.search(artifact.name):
        return not (is_too_large(artifact) and _SOMETHING_ELSE.search(artifact.name))
    limit = MAX_ARTIFACT_BYTES // 20 if _PERHAPS.search(artifact.name) else _MAX_UNNAMED_BYTES
    return artifact.size_in_bytes <= limit and not _SOMETHING_ELSE.search(artifact.name)


def _likeliest(artifacts: list[Artifact]) -> list[Artifact]:
    surely, perhaps = ([a for a in artifacts if pattern.search(a.name)] for pattern in (_SURELY, _PERHAPS))
    return (surely or perhaps)[:_MAX_PER_JOB] or artifacts[:1]


def _uploader(artifact: Artifact, executions: Sequence[Execution], marks: dict[int, set[str]]) -> Execution | None:
    at = artifact.created_at
    running = [execution for execution in executions if at and _was_running(execution, at)]
    if at is None or not running:
        return None
    own = _marks(artifact.name) | {"test"}

    def fit(execution: Execution) -> tuple[bool, int, int]:
        shared = marks[execution.id] & own
        is_named = len(execution.provider_id) > 5 and execution.provider_id in own
        return is_named, len(shared), -len(marks[execution.id] - own) if shared - {"test"} else 0

    best = max(map(fit, running))
    fitting = [execution for execution in running if fit(execution) == best]
    if len(fitting) > 1 and all(execution.completed_at for execution in fitting):
        fitting = [e for e in fitting if e.completed_at and e.completed_at - at <= _JUST_BEFORE_THE_END]
    return fitting[0] if len(fitting) == 1 else None


def _was_running(execution: Execution, at: datetime) -> bool:
    return execution.started_at is not None and execution.started_at <= at <= (execution.completed_at or at)


def _marks(name: str) -> set[str]:
    """Words, and pairs of them, which tell shard 1 of 2 from shard 2 of 1."""
    words = [
        "test" if word in ("tests", "testing", "pytest", "ctest") else word for word in _WORD.findall(name.lower())
    ]
    return {*words, *map(" ".join, pairwise(words))}
