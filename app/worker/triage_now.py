"""Triages in the calling thread, for commands that have no worker and no webhooks."""

import sqlalchemy as sa

from app.builds.follow_statuses import follow_statuses
from app.builds.project import Project
from app.builds.pulls import fetch_pull
from app.builds.subjects import pull_subject
from app.builds.tables import Status
from app.triage.assessment import Assessment
from app.triage.judge import derive
from app.worker import collect_test_results
from app.worker.commit_context import context_of
from app.worker.diagnose import examine

# Reading one round of logs can bring up more: a cancelled job may prove to be a time-out, which needs the base.
# So can following statuses, first the commit's own and then the base's.
_ROUNDS = 5


def triage_pull(project: Project, number: int) -> Assessment:
    pull, asked = fetch_pull(project, number), set[tuple[int, str]]()
    for _ in range(_ROUNDS):
        context = context_of(project, pull.head_sha, strict=True)
        fresh = _unsettled(project) - asked
        for subject in sorted({subject for _, subject in fresh}):
            follow_statuses(project, subject)
        asked |= fresh
        if not context.unread and not fresh:
            break
        for execution in context.unread:
            examine(project, str(execution.id))
    collect_test_results.collect(project, pull.head_sha)
    return derive(project, pull_subject(pull))


def _unsettled(project: Project) -> set[tuple[int, str]]:
    """Each status that is still to follow, with the subject of its task."""
    with project.read() as session:
        statuses = session.scalars(sa.select(Status).filter_by(repository_id=project.id, is_settled=False))
        return {(status.id, f"{status.provider}/{status.sha}") for status in statuses if status.is_to_follow}
