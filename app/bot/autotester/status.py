"""The AutoTester's commit status."""

import logging

from app.bot.autotester.tables import Inspection, Phase
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.core.errors import RemoteError
from app.integrations.github.statuses import set_status
from app.integrations.providers.statuses import AUTOTESTER_CONTEXT

_PASSED = ("success", "Every job passed")
_STATUSES = {
    Phase.BLOCKED: ("error", "The jobs cannot be started; the comment says why"),
    Phase.UNINSPECTED: ("pending", "Waiting for a writer to approve this commit"),
    Phase.TESTING: ("pending", "The jobs are running"),
    Phase.FAILED: ("failure", "Not every job passed"),
    Phase.UNLUCKY: ("error", "A job failed for a flaky or infra cause"),
    **dict.fromkeys((Phase.UNAPPROVED, Phase.BY_HAND, Phase.MERGE_HELD, Phase.MERGING, Phase.MERGED), _PASSED),
}

log = logging.getLogger(__name__)


def report_status(project: Project, pull: Pull) -> None:
    with project.read() as session:
        inspection = session.get_one(Inspection, (project.id, pull.number))
    if inspection.phase not in _STATUSES:
        return
    state, description = _STATUSES[inspection.phase]
    if (wanted := f"{inspection.sha} {description}") == inspection.posted_status:
        return
    try:
        set_status(project.api, inspection.sha, AUTOTESTER_CONTEXT, state, description, pull.url)
    except RemoteError as error:
        if not error.is_refusal:
            raise
        log.warning("Cannot set the status of %s: %s", inspection.sha, error)
        return
    with project.write() as session:
        session.get_one(Inspection, (project.id, pull.number)).posted_status = wanted
