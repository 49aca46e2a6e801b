"""Which function does each kind of task."""

from collections.abc import Callable

from app.bot.check_run import publish_check
from app.bot.comment import publish_comment
from app.builds.diagnose import examine
from app.builds.project import Project
from app.builds.repositories import open_project
from app.builds.send_reruns import send_reruns
from app.builds.services import Services
from app.core.tasks import Task, Work
from app.integrations.github.limits import background_work
from app.worker import collect_test_results, run_autotester, start_probes
from app.worker.alerts import alert_on_repository
from app.worker.backfill import is_backfilled
from app.worker.counters import time_first_comment
from app.worker.deliveries import read_deliveries
from app.worker.reconcile import reconcile
from app.worker.review import review_commit
from app.worker.run_commands import obey_commands
from app.worker.schedule import SCHEDULED, run_scheduled
from app.worker.upgrade_findings import upgrade_newest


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
    **start_probes.HANDLERS,
    **collect_test_results.HANDLERS,
    **run_autotester.HANDLERS,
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
    return task.work in collect_test_results.HANDLERS or (
        task.work == Work.RECONCILE and not project.services.settings.poll
    )
