"""Takes out of an assessment what the operator keeps from readers: the text of an internal CI system's logs."""

from dataclasses import replace

from app.builds.log_visibility import may_see_excerpts, withheld
from app.builds.project import Project
from app.triage.assessment import Assessment, FailedJob, Failure


def for_readers(project: Project, assessment: Assessment, is_writer: bool = False) -> Assessment:
    labels: dict[str, str] = {}
    jobs = [
        job if may_see_excerpts(project, job.last_failure.job.provider, is_writer) else _withhold(job, labels)
        for job in assessment.jobs
    ]
    return replace(assessment, jobs=tuple(jobs))


def _withhold(job: FailedJob, labels: dict[str, str]) -> FailedJob:
    """`labels` stand for signatures, so that jobs with one cause still share an entry."""

    def without_text(failure: Failure) -> Failure:
        label = labels.setdefault(failure.finding.signature, f"withheld-{len(labels) + 1}")
        return replace(failure, finding=withheld(failure.finding, label), file=None, edits_file=False)

    ruling = replace(job.ruling, evidence=tuple(item for item in job.ruling.evidence if not item.quotes_the_log))
    failures = tuple(map(without_text, job.failures))
    return replace(job, ruling=ruling, failures=failures, changes=(), stopped_early=None, runners_up=())
