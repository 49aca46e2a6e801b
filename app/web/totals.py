"""Counts and sums over a period. They read all of its jobs, so a large repository's are kept for a minute."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa
from cachetools import TTLCache
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.tables import Execution

LARGE_JOBS = 50_000
KEPT_SECONDS = 60
KEPT_RESULTS = 100

_kept: TTLCache[Hashable, Any] = TTLCache(KEPT_RESULTS, KEPT_SECONDS)
_lock = threading.Lock()

T = TypeVar("T")


def totals(project: Project, session: Session, query: sa.Select[*tuple[Any, ...]]) -> Sequence[Any]:
    """For a query of plain columns. The query is the key, so it must say what the visitor may see."""
    compiled = query.compile(project.services.database.engine)
    return kept(
        project, session, (str(compiled), repr(list(compiled.params.values()))), lambda: session.execute(query).all()
    )


def kept(project: Project, session: Session, key: Hashable, count: Callable[[], T]) -> T:
    if not _is_large(project, session):
        return count()
    key = (project.services.database, project.id, key)
    with _lock:
        result: T | None = _kept.get(key)
    if result is None:
        result = count()
        with _lock:
            _kept[key] = result
    return result


def _is_large(project: Project, session: Session) -> bool:
    if (key := ("is large", project.id)) not in session.info:
        beyond = sa.select(Execution.id).filter_by(repository_id=project.id).offset(LARGE_JOBS).limit(1)
        session.info[key] = session.scalar(beyond) is not None
    return bool(session.info[key])
