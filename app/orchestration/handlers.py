"""Which function does each kind of task."""

from collections.abc import Callable

from app.catching_up.backfilled import is_backfilled
from app.catching_up.reconciling import reconcile
from app.diagnoses.service import examine
from app.github.limits import background_work
from app.intake.service import read_deliveries
from app.operations.alerts import alert_on_repository
from app.operations.tallies import time_first_comment
from app.orchestration import autotesting, probing, test_results
from app.orchestration.obeying import obey_commands
from app.orchestration.review import review_commit
from app.orchestration.schedule import SCHEDULED, run_scheduled
from app.orchestration.upgrade import upgrade_newest
from app.reports.checks import publish_check
from app.reports.comments import publish_comment
from app.repositories.project import Project
from app.repositories.service import open_project
from app.reruns.sending import send_reruns
from app.services import Services
from app.work.tasks import Task, Work


def _publish_comment(project: Project, number: str) -> None:
    publish_comment(project, number)
    time_first_comment(project, int(number))


_HANDLERS: dict[str, Callable[[Project, str], None]] = {
    Work.REVIEW_COMMIT: review_commit,
    Work.DIAGNOSE: examine,
    Work.PUBLISH_COMMENT: _publish_comment,
    Work.RECONCILE: reconcile,
    Work.ALERT: alert_on_repository,
    Work.PUBLISH_CHECK: publish_check,
    Work.SEND_RERUNS: send_reruns,
    Work.OBEY_COMMANDS: obey_commands,
    Work.UPGRADE_FINDINGS: upgrade_newest,
    **probing.HANDLERS,
    **test_results.HANDLERS,
    **autotesting.HANDLERS,
}


def handle(services: Services, task: Task) -> None:
    if task.work == Work.READ_DELIVERIES:
        read_deliveries(services, task.repository_id)
    elif task.work in SCHEDULED:
        run_scheduled(services, task)
    elif project := open_project(services, task.repository_id):
        with background_work(_can_wait(project, task)):
            _HANDLERS[task.work](project, task.subject)


def _can_wait(project: Project, task: Task) -> bool:
    """Whether the task gives way to new failures when GitHub's budget runs low."""
    if task.work == Work.REVIEW_COMMIT:
        with project.read() as session:
            return is_backfilled(project, session, task.subject)
    return task.work in test_results.HANDLERS or (task.work == Work.RECONCILE and not project.services.settings.poll)
