"""Failures, grouped by signature."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.finding_tables import LISTED_VERDICT, StoredFinding
from app.builds.tables import Execution
from app.web.access import RepositoryView
from app.web.log_visibility import with_visible_excerpts
from app.web.period import Period, seconds_taken
from app.web.totals import totals
from classifiers.models import Finding, Verdict

Order = Literal["count", "time", "recent"]

# A generic finding, such as a time-out, has no signature. Its rule stands in, or the costliest jobs would be left out.
_CAUSE = sa.func.coalesce(
    StoredFinding.signature, sa.case((StoredFinding.rank == sa.literal_column("0"), StoredFinding.rule))
)


@dataclass(frozen=True)
class Wanted:
    text: str = ""
    verdict: Verdict | None = None
    rule: str = ""
    order: Order = "count"
    # No rule could give it a verdict.
    lacks_a_rule: bool = False


@dataclass(frozen=True)
class Cause:
    # From the newest execution that had it.
    finding: Finding
    execution_id: int
    verdict: Verdict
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
        _CAUSE,
        sa.func.max(Execution.id),
        jobs,
        seconds,
        sa.func.min(Execution.completed_at),
        last_seen,
    )
    query = query.select_from(Execution).join(StoredFinding).group_by(_CAUSE)
    query = query.where(period.failures(project), _CAUSE.is_not(None), with_visible_excerpts(view))
    order = {"count": jobs.desc(), "time": seconds.desc(), "recent": last_seen.desc()}[wanted.order]
    query = query.where(*_conditions(wanted)).order_by(order, _CAUSE).offset(offset).limit(limit)
    groups = totals(project, session, query)
    newest = StoredFinding.execution_id.in_([group[1] for group in groups])
    rows = session.execute(sa.select(_CAUSE, StoredFinding, LISTED_VERDICT).where(newest))
    found = {(cause, row.execution_id): (row, verdict) for cause, row, verdict in rows}
    return [
        Cause(row.finding, group[1], verdict, *group[2:])
        for group in groups
        # A log that was read again since may no longer have it.
        for row, verdict in filter(None, [found.get((group[0], group[1]))])
    ]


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
    conditions += [LISTED_VERDICT.in_([wanted.verdict])] if wanted.verdict else []
    if wanted.lacks_a_rule:
        conditions += [StoredFinding.verdict == Verdict.UNKNOWN, StoredFinding.signature.is_not(None)]
    return conditions + ([StoredFinding.rule == wanted.rule] if wanted.rule else [])
