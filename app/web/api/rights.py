"""What a visitor may do in a repository. GitHub decides."""

import logging
from datetime import datetime
from enum import IntEnum
from urllib.parse import quote

from app.builds.project import Project
from app.builds.repositories import TRUST_FOR, is_public
from app.core.errors import Postponed, RemoteError
from app.web.api.visitors import Visitor

_MAX_REMEMBERED = 10_000

log = logging.getLogger(__name__)


class Role(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2
    ADMIN = 3


class Rights:
    """Remembers GitHub's answers for five minutes. A failed look-up grants nothing, and is not remembered."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int], tuple[Role, datetime]] = {}

    def can_read(self, project: Project, visitor: Visitor) -> bool:
        return visitor.is_admin or is_public(project) or self.role(project, visitor) >= Role.READ

    def role(self, project: Project, visitor: Visitor, afresh: bool = False) -> Role:
        if visitor.is_admin:
            return Role.ADMIN
        if visitor.login is None or visitor.account_id is None:
            return Role.NONE
        key, now = (project.id, visitor.account_id), project.now()
        role, asked_at = self._known.get(key, (Role.NONE, None))
        if asked_at and now - asked_at < TRUST_FOR and not afresh:
            return role
        try:
            role = _ask(project, visitor.login, visitor.account_id)
        except (RemoteError, Postponed) as error:
            log.warning("Cannot tell what %s may do in %s: %s", visitor.login, project.repository.full_name, error)
            return Role.NONE
        if len(self._known) >= _MAX_REMEMBERED:
            self._known.clear()
        self._known[key] = (role, now)
        return role


def _ask(project: Project, login: str, account_id: int) -> Role:
    try:
        reply = project.api.connection.get(f"{project.api.path}/collaborators/{quote(login, safe='')}/permission")
        # Both are asked for by name, and either name may have passed to another since.
        if (reply.get("user") or {}).get("id") != account_id or project.api.details().id != project.id:
            return Role.NONE
    except RemoteError as error:
        if error.status == 404:
            return Role.NONE
        raise
    return Role.__members__.get(str(reply.get("permission")).upper(), Role.NONE)
