"""Why a merge queue threw a pull request out."""

from dataclasses import dataclass

import sqlalchemy as sa

from app.bot.log_visibility import for_readers
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.subjects import Subject
from app.core.tasks import Work
from app.triage.assessment import FailedJob
from app.triage.stored_verdicts import assess

# It was merged, or a person took it out.
_NO_NEWS = ("MERGE", "MERGED", "ALREADY_MERGED", "MANUAL")
_ABOUT_CI = ("CI_FAILURE", "CI_TIMEOUT")


@dataclass(frozen=True)
class Removal:
    # GitHub's word.
    reason: str
    # What failed on the queue's commit, worst first.
    jobs: tuple[FailedJob, ...] = ()

    @property
    def gist(self) -> list[str]:
        return [self.reason, *sorted({job.ruling.verdict for job in self.jobs})]


def removal_of(project: Project, subject: Subject, is_writer: bool = False) -> Removal | None:
    pull = subject.pull
    if not (pull and pull.dequeued_for and pull.is_open and subject.is_proposed) or pull.dequeued_for in _NO_NEWS:
        return None
    if pull.dequeued_for not in _ABOUT_CI or pull.queue_sha is None:
        return Removal(pull.dequeued_for)
    queued = for_readers(project, assess(project, Subject(pull.queue_sha, pull.base_branch)), is_writer)
    return Removal(pull.dequeued_for, tuple(job for job in queued.jobs if job.counts))


def tell_removed_pulls(project: Project, queue_sha: str) -> None:
    """GitHub removes a pull request as soon as a job fails, which is before that job has its verdict."""
    removed = sa.select(Pull.head_sha).filter_by(repository_id=project.id, queue_sha=queue_sha, is_open=True)
    with project.read() as session:
        heads = list(session.scalars(removed.where(Pull.dequeued_for.in_(_ABOUT_CI))))
    for head in heads:
        project.schedule_alone(Work.JUDGE, head)
