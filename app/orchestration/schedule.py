"""Work that is done on a schedule. Each task asks for its own next run before it starts."""

from collections.abc import Callable

import sqlalchemy as sa

from app.catching_up.deliveries import fetch_missed_deliveries
from app.catching_up.installations import find_repositories
from app.operations.alerts import alert_on_backlog
from app.operations.retention import apply_retention
from app.orchestration.upgrade import start_upgrade
from app.repositories.tables import Repository
from app.services import Services
from app.work.tasks import Task, Work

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
