"""Work that is done on a schedule. Each task asks for its own next run before it starts."""

from collections.abc import Callable

import sqlalchemy as sa

from app.builds.services import Services
from app.builds.tables import Repository
from app.core.tasks import Task, Work
from app.worker.alerts import alert_on_backlog
from app.worker.installations import find_repositories
from app.worker.missed_deliveries import fetch_missed_deliveries
from app.worker.retention import apply_retention
from app.worker.upgrade_findings import start_upgrade

RECONCILE_SECONDS = 300
ALERT_SECONDS = 60
HOURLY = 3600


def start_schedule(services: Services) -> None:
    """Everything runs at once after a start, since that is when deliveries have been missed."""
    with services.database.write() as session:
        for work in sorted(SCHEDULED):
            services.queue.schedule(session, Task(work, 0))
    start_upgrade(services)


def run_scheduled(services: Services, task: Task) -> None:
    settings = services.settings
    function, seconds = SCHEDULED[task.work]
    if seconds == RECONCILE_SECONDS and settings.poll:
        seconds = settings.poll_seconds
    with services.database.write() as session:
        services.queue.schedule(session, task, seconds if settings.is_connected else ALERT_SECONDS)
    if settings.is_connected or task.work == Work.APPLY_RETENTION:
        function(services)


def _for_each_repository(services: Services, work: Work) -> None:
    with services.database.read() as session:
        ids = list(session.scalars(sa.select(Repository.id).filter_by(is_gone=False)))
    for repository_id in ids:
        with services.database.write() as session:
            services.queue.schedule(session, Task(work, repository_id))


def _look_for_trouble(services: Services) -> None:
    if services.settings.alert_webhook_url:
        _for_each_repository(services, Work.ALERT)
        alert_on_backlog(services)


SCHEDULED: dict[str, tuple[Callable[[Services], None], float]] = {
    Work.FETCH_MISSED_DELIVERIES: (fetch_missed_deliveries, RECONCILE_SECONDS),
    Work.FIND_REPOSITORIES: (find_repositories, HOURLY),
    Work.RECONCILE_ALL: (lambda services: _for_each_repository(services, Work.RECONCILE), RECONCILE_SECONDS),
    Work.LOOK_FOR_TROUBLE: (_look_for_trouble, ALERT_SECONDS),
    Work.APPLY_RETENTION: (apply_retention, HOURLY),
}
