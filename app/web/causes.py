"""Failures, grouped by signature."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.tables import Execution
from app.diagnoses.tables import StoredFinding
from app.web.access import RepositoryView
from app.web.period import Period, seconds_taken
from app.web.veiling import with_visible_excerpts
from classifiers.models import Finding, Verdict

Order = Literal["count", "time", "recent"]


@dataclass(frozen=True)
class Wanted:
    text: str = ""
    verdict: Verdict | None = None
    rule: str = ""
    order: Order = "count"


@dataclass(frozen=True)
class Cause:
    # From the newest execution that had it.
    finding: Finding
    execution_id: int
    jobs: int
    # Of the jobs whose leading cause it was, so that no time counts twice.
    seconds: float
    first_seen: datetime | None
    last_seen: datetime | None


def causes_of(
    view: RepositoryView, session: Session, period: Period, wanted: Wanted, limit: int, offset: int = 0
) -> list[Cause]:
    project = view.project
    jobs, last_seen = sa.func.count(), sa.func.max(Execution.completed_at)
    seconds = sa.func.coalesce(sa.func.sum(sa.case((StoredFinding.rank == 0, seconds_taken(project)))), 0)
    query = sa.select(
        StoredFinding.signature,
        sa.func.max(Execution.id),
        jobs,
        seconds,
        sa.func.min(Execution.completed_at),
        last_seen,
    )
    query = query.select_from(Execution).join(StoredFinding).group_by(StoredFinding.signature)
    query = query.where(period.failures(project), StoredFinding.signature.is_not(None), with_visible_excerpts(view))
    order = {"count": jobs.desc(), "time": seconds.desc(), "recent": last_seen.desc()}[wanted.order]
    query = query.where(*_conditions(wanted)).order_by(order, StoredFinding.signature).offset(offset).limit(limit)
    groups = session.execute(query).all()
    rows = sa.select(StoredFinding).where(StoredFinding.execution_id.in_([group[1] for group in groups]))
    findings = {(row.signature, row.execution_id): row for row in session.scalars(rows)}
    return [Cause(findings[group[0], group[1]].finding, *group[1:]) for group in groups]


def count_elsewhere(view: RepositoryView, session: Session, signatures: set[str], sha: str) -> dict[str | None, int]:
    """How many jobs of other commits had each signature."""
    query = sa.select(StoredFinding.signature, sa.func.count()).join(Execution).group_by(StoredFinding.signature)
    query = query.where(StoredFinding.repository_id == view.project.id, StoredFinding.signature.in_(signatures))
    return dict(session.execute(query.where(Execution.head_sha != sha, with_visible_excerpts(view))).all())


def _conditions(wanted: Wanted) -> list[sa.ColumnElement[bool]]:
    content = StoredFinding.content
    places = (content["text"].as_string(), StoredFinding.test, StoredFinding.rule, content["title"].as_string())
    words = wanted.text.replace("\0", " ").split()[:8]
    conditions = [sa.or_(*(place.icontains(word, autoescape=True) for place in places)) for word in words]
    conditions += [StoredFinding.verdict == wanted.verdict] if wanted.verdict else []
    return conditions + ([StoredFinding.rule == wanted.rule] if wanted.rule else [])
