"""Knows which repositories we serve, whether each is private, and its options."""

import logging
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.options import CONFIG_PATH, OptionsError, read_options
from app.builds.project import Project
from app.builds.services import Services
from app.builds.stale_verdicts import mark_all
from app.builds.tables import Repository
from app.core.errors import Postponed, RemoteError
from app.integrations.github import payloads

TRUST_FOR = timedelta(minutes=5)

log = logging.getLogger(__name__)


def is_served(services: Services, full_name: str) -> bool:
    owners = services.settings.allowed_owners
    if not owners and services.github.is_app:
        owners = [services.github.app().owner.login]
    return not owners or full_name.partition("/")[0].lower() in {owner.lower() for owner in owners}


def open_project(services: Services, repository_id: int) -> Project | None:
    with services.database.read() as session:
        repository = session.get(Repository, repository_id)
    if repository is None or repository.is_gone or not is_served(services, repository.full_name):
        return None
    return Project(services, repository)


def find_project(services: Services, full_name: str) -> Project | None:
    with services.database.read() as session:
        found = session.scalar(sa.select(Repository.id).where(Repository.lookup_name == full_name.lower()))
    return None if found is None else open_project(services, found)


def fetch_project(services: Services, full_name: str) -> Project:
    """For commands that start from a name instead of a webhook."""
    installation_id = services.github.installation_of(full_name)
    details = services.github.repository(full_name, installation_id).details()
    with services.database.write(details.id) as session:
        repository = record_repository(session, details, installation_id)
        repository.private, repository.checked_at = details.private, services.clock.now()
    return Project(services, repository)


def record_repository(session: Session, details: payloads.Repository, installation_id: int | None) -> Repository:
    repository = session.get(Repository, details.id) or Repository(id=details.id, private=True, config={})
    if repository.lookup_name != details.full_name.lower():
        namesake = Repository.lookup_name == details.full_name.lower()
        session.execute(sa.update(Repository).where(namesake).values(lookup_name=None))
        repository.checked_at = None
    repository.full_name, repository.lookup_name = details.full_name, details.full_name.lower()
    # A delivery may be old, so it can make a repository private but never public.
    repository.private = repository.private or details.private
    repository.default_branch = details.default_branch or repository.default_branch or ""
    repository.url = details.html_url or repository.url or ""
    repository.installation_id = installation_id or repository.installation_id
    repository.is_gone = False
    session.add(repository)
    session.flush()
    return repository


def is_public(project: Project) -> bool:
    """Asks GitHub again after five minutes. Unknown visibility is private."""
    repository = project.repository
    if _is_fresh(repository.checked_at, project.now()):
        return not repository.private
    try:
        details = project.api.details()
    except (RemoteError, Postponed) as error:
        log.warning("Cannot tell whether %s is public: %s", repository.full_name, error)
        return False
    with project.write() as session:
        if details.id == project.id:
            record_repository(session, details, None)
        repository = session.get_one(Repository, project.id)
        repository.private, repository.checked_at = details.private or details.id != project.id, project.now()
    return not repository.private


def with_current_options(project: Project, newer_than: datetime | None = None) -> Project:
    checked_at, now = project.repository.config_checked_at, project.now()
    if checked_at and _is_fresh(checked_at, now) and (newer_than is None or checked_at >= newer_than):
        return project
    options, fault = None, None
    try:
        options = read_options(project.api.file(CONFIG_PATH) or b"")
    except OptionsError as error:
        fault = str(error)
    except RemoteError as error:
        if not error.is_refusal:
            # Without ever having seen the file we might post where it asks for shadow mode.
            if checked_at is None:
                raise
            return project
        fault = str(error)
    with project.write() as session:
        repository = session.get_one(Repository, project.id)
        config = options.model_dump(mode="json", exclude_defaults=True) if options else repository.config
        if (config, fault) != (repository.config, repository.config_fault):
            mark_all(project, session)
        repository.config, repository.config_fault, repository.config_checked_at = config, fault, now
    return Project(project.services, repository)


def _is_fresh(checked_at: datetime | None, now: datetime) -> bool:
    return checked_at is not None and now - checked_at < TRUST_FOR
