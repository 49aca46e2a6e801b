"""Which repositories we have been given, and which have been taken away."""

import sqlalchemy as sa

from app.builds.repositories import is_served, record_repository
from app.builds.services import Services
from app.builds.tables import Repository
from app.core.errors import RemoteError
from app.core.tasks import Task, Work
from app.integrations.github import payloads, polling


def find_repositories(services: Services) -> None:
    found = _installed(services) if services.github.is_app else _named(services)
    for details, installation_id in found:
        if is_served(services, details.full_name):
            with services.database.write(details.id) as session:
                if record_repository(session, details, installation_id).reconciled_at is None:
                    services.queue.schedule(session, Task(Work.RECONCILE, details.id))
    if services.github.is_app:
        with services.database.read() as session:
            known = list(session.scalars(sa.select(Repository).filter_by(is_gone=False)))
        listed = {details.id for details, _ in found if is_served(services, details.full_name)}
        for repository in known:
            if repository.id not in listed and _is_uninstalled(services, repository):
                with services.database.write(repository.id) as session:
                    session.get_one(Repository, repository.id).is_gone = True


def _installed(services: Services) -> list[tuple[payloads.Repository, int | None]]:
    github = services.github
    active = [installation.id for installation in polling.installations(github.own) if not installation.suspended_at]
    return [(details, id_) for id_ in active for details in polling.installed_repositories(github.installation(id_))]


def _named(services: Services) -> list[tuple[payloads.Repository, int | None]]:
    """A plain token has no installations. Its repositories are named, or make themselves known by webhook."""
    settings = services.settings
    if settings.poll and settings.allowed_owners and not settings.repositories:
        return [(details, None) for details in polling.user_repositories(services.github.own)]
    return [(services.github.repository(name, None).details(), None) for name in settings.repositories]


def _is_uninstalled(services: Services, repository: Repository) -> bool:
    """Asked once more, because it may have been installed since the list was read."""
    try:
        api = services.github.repository(repository.full_name, services.github.installation_of(repository.full_name))
        details = api.details()
    except RemoteError as error:
        if error.status not in (403, 404):
            raise
        return True
    return details.id != repository.id or not is_served(services, details.full_name)
