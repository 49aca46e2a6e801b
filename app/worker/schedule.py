"""Work that is done on a schedule. DBOS keeps the times, which are in `app/core/tasks.py`."""

from collections.abc import Callable

import sqlalchemy as sa

from app.builds.services import Services
from app.builds.tables import Repository
from app.core.tasks import Task, Work
from app.worker.alerts import alert_on_backlog
from app.worker.delivery_spool import store_spooled
from app.worker.installations import find_repositories
from app.worker.missed_deliveries import fetch_missed_deliveries
from app.worker.retention import apply_retention
from app.worker.upgrade_findings import start_upgrade

UNCONNECTED_SECONDS = 60
_POLLED = (Work.FETCH_MISSED_DELIVERIES, Work.RECONCILE_ALL)


def start_schedule(services: Services) -> None:
    """Everything runs at once after a start, since that is when deliveries have been missed."""
    with services.database.write() as session:
        for work in sorted(SCHEDULED):
            services.queue.schedule(session, Task(work, 0))
    start_upgrade(services)


def run_scheduled(services: Services, task: Task) -> None:
    settings = services.settings
    if settings.poll and task.work in _POLLED:
        # Cron cannot say every interval.
        services.queue.schedule_alone(task, settings.poll_seconds)
    if settings.is_connected or task.work == Work.APPLY_RETENTION:
        SCHEDULED[task.work](services)
    else:
        # A new App's repositories are to be found within a minute, not an hour.
        services.queue.schedule_alone(task, UNCONNECTED_SECONDS)


def _for_each_repository(services: Services, work: Work) -> None:
    with services.database.read() as session:
        ids = list(session.scalars(sa.select(Repository.id).filter_by(is_gone=False)))
    for repository_id in ids:
        services.queue.schedule_alone(Task(work, repository_id))


def _look_for_trouble(services: Services) -> None:
    if services.settings.alert_webhook_url:
        _for_each_repository(services, Work.ALERT)
        alert_on_backlog(services)


SCHEDULED: dict[str, Callable[[Services], None]] = {
    Work.FETCH_MISSED_DELIVERIES: fetch_missed_deliveries,
    Work.STORE_SPOOLED: store_spooled,
    Work.FIND_REPOSITORIES: find_repositories,
    Work.RECONCILE_ALL: lambda services: _for_each_repository(services, Work.RECONCILE),
    Work.LOOK_FOR_TROUBLE: _look_for_trouble,
    Work.APPLY_RETENTION: apply_retention,
}
