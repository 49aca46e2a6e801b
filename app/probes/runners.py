"""Runners' tokens, and what their agents say about their machines."""

import hashlib
import re
import secrets
from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.repositories import open_project
from app.builds.services import Services
from app.builds.stale_verdicts import mark_commit
from app.builds.tables import Repository
from app.core.errors import UserError
from app.probes.queueing import LIFETIME, ProbeWork
from app.probes.tables import Grant, Hypothesis, Obstacle, Runner
from gpu_probes.models import Capabilities

_TOKEN_PREFIX = "citriage_runner_"
_ACTIVE = sa.select(Runner).where(Runner.revoked_at.is_(None))


def add_runner(services: Services, name: str, projects: Sequence[Project]) -> str:
    """Return its token, of which only a hash is kept."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        raise UserError("A runner's name has up to 64 letters, digits, dots, dashes and underscores.")
    token = _TOKEN_PREFIX + secrets.token_hex(32)
    with services.database.write() as session:
        if _named(session, name):
            raise UserError(f"There is a runner called {name} already. Revoke it first, or choose another name.")
        session.add(runner := Runner(name=name, token_hash=_hash(token), created_at=services.clock.now()))
        session.flush()
        session.add_all(Grant(runner_id=runner.id, repository_id=key) for key in {project.id for project in projects})
    return token


def revoke_runner(services: Services, name: str) -> None:
    """Its leases are no longer renewed, and so pass to other runners."""
    with services.database.write() as session:
        if not (runners := _named(session, name)):
            raise UserError(f"There is no runner called {name!r}. `citriage runners list` shows them.")
        for runner in runners:
            runner.revoked_at = services.clock.now()


def all_runners(services: Services) -> list[tuple[Runner, list[str]]]:
    """Each with the names of its repositories."""
    names = sa.select(Repository.full_name).join(Grant).order_by(Repository.full_name)
    with services.database.read() as session:
        runners = session.scalars(_ACTIVE.order_by(Runner.name)).all()
        return [(runner, list(session.scalars(names.where(Grant.runner_id == runner.id)))) for runner in runners]


def runner_with_token(services: Services, token: str) -> Runner | None:
    with services.database.read() as session:
        return session.scalar(_ACTIVE.filter_by(token_hash=_hash(token)))


def register(services: Services, runner: Runner, capabilities: Capabilities) -> None:
    now, is_changed = services.clock.now(), capabilities != runner.capabilities
    projects = _projects(services, runner) if is_changed or not runner.is_online(now) else []
    with services.database.write() as session:
        row = session.get_one(Runner, runner.id)
        row.registration, row.seen_at = capabilities.to_json(), now
    for project in projects:
        with project.write() as session:
            project.schedule(session, ProbeWork.WATCH)
            if is_changed:
                _reconsider(project, session)


def _reconsider(project: Project, session: Session) -> None:
    """The questions that no runner fitted may fit this one."""
    unanswered = sa.select(Hypothesis.sha).filter_by(repository_id=project.id, obstacle=Obstacle.NO_RUNNER)
    for sha in session.scalars(unanswered.where(Hypothesis.created_at > project.now() - LIFETIME).distinct()).all():
        mark_commit(project, session, sha)


def _projects(services: Services, runner: Runner) -> list[Project]:
    with services.database.read() as session:
        keys = session.scalars(sa.select(Grant.repository_id).filter_by(runner_id=runner.id)).all()
    return [project for key in keys if (project := open_project(services, key))]


def _named(session: Session, name: str) -> Sequence[Runner]:
    return session.scalars(_ACTIVE.where(sa.func.lower(Runner.name) == name.lower())).all()


def _hash(token: str) -> str:
    """A token is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode()).hexdigest()
