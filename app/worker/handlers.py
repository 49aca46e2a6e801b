"""Which function does each kind of task."""

from collections.abc import Callable

from app.bot.check_run import publish_check
from app.bot.comment import publish_comment
from app.bot.culprits import name_culprit
from app.builds.project import Project
from app.builds.repositories import open_project
from app.builds.send_reruns import send_reruns
from app.builds.services import Services
from app.core.tasks import Task, Work
from app.explanations.asking import explain_next, plan_explanations
from app.integrations.github.limits import background_work
from app.probes.draining import drain_machines
from app.probes.queueing import ProbeWork, watch_probes
from app.worker import collect_test_results, run_autotester
from app.worker.alerts import alert_on_repository
from app.worker.commit_context import fetch_context
from app.worker.counters import time_first_comment
from app.worker.deliveries import read_deliveries
from app.worker.diagnose import examine
from app.worker.judge_commit import judge_after_upgrade, judge_commit, plan_replays
from app.worker.reconcile import reconcile
from app.worker.run_commands import obey_commands
from app.worker.schedule import SCHEDULED, run_scheduled
from app.worker.upgrade_findings import upgrade_newest


def _publish_comment(project: Project, number: str) -> None:
    if sha := publish_comment(project, number):
        time_first_comment(project, sha)
    plan_explanations(project, int(number))


_HANDLERS: dict[str, Callable[[Project, str], None]] = {
    Work.DIAGNOSE: examine,
    Work.FETCH_CONTEXT: fetch_context,
    Work.JUDGE: judge_commit,
    Work.PUBLISH_COMMENT: _publish_comment,
    Work.PUBLISH_CHECK: publish_check,
    Work.SEND_RERUNS: send_reruns,
    Work.PLAN_REPLAYS: plan_replays,
    Work.OBEY_COMMANDS: obey_commands,
    Work.RECONCILE: reconcile,
    Work.ALERT: alert_on_repository,
    Work.UPGRADE_FINDINGS: upgrade_newest,
    Work.JUDGE_AFTER_UPGRADE: judge_after_upgrade,
    ProbeWork.WATCH: watch_probes,
    ProbeWork.DRAIN: drain_machines,
    ProbeWork.NAME_CULPRIT: name_culprit,
    **collect_test_results.HANDLERS,
    **run_autotester.HANDLERS,
}


def handle(services: Services, task: Task) -> None:
    if task.work == Work.READ_DELIVERIES:
        read_deliveries(services, task.repository_id)
    elif task.work == Work.EXPLAIN:
        explain_next(services)
    elif task.work in SCHEDULED:
        run_scheduled(services, task)
    elif project := open_project(services, task.repository_id):
        with background_work(_can_wait(project, task)):
            _HANDLERS[task.work](project, task.subject)


def _can_wait(project: Project, task: Task) -> bool:
    """Whether the task gives way to new failures when GitHub's budget runs low."""
    is_reconciling = task.work == Work.RECONCILE and not project.services.settings.poll
    return is_reconciling or task.work in collect_test_results.HANDLERS
