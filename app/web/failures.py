"""The search over failures, and one failure's story."""

from collections import Counter
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from fastapi import APIRouter, Depends, HTTPException, Response
from sqlalchemy.orm import Session

from app.builds.finding_tables import StoredFinding
from app.builds.project import Project
from app.builds.pull_tables import Pull, PullCommit
from app.builds.tables import Execution, Job, Run
from app.web.access import Page, Reader, SearchText
from app.web.causes import Order, Wanted, causes_of
from app.web.charts import chart_of
from app.web.exports import csv_file
from app.web.log_visibility import with_visible_excerpts
from app.web.machines import NAMED_MACHINE
from app.web.period import DAY, Recent
from app.web.rerun_outcomes import MAY_BE_RERUN, NEXT_RESULT
from app.web.totals import totals
from classifiers.models import Verdict

PER_PAGE = 30
MAX_EXPORTED = 1000
SHOWN = 8
_COLUMNS = ("signature", "verdict", "rule", "test", "text", "jobs", "ci_seconds", "first_seen", "last_seen")

router = APIRouter(prefix="/repos/{owner}/{repo}")


def _wanted(
    q: SearchText = "",
    verdict: Verdict | Literal[""] = "",
    rule: str = "",
    order: Order = "count",
) -> Wanted:
    return Wanted(q, verdict or None, rule, order)


Search = Annotated[Wanted, Depends(_wanted)]


@router.get("/failures")
def failures(view: Reader, period: Recent, wanted: Search, page: Page = 1) -> Response:
    with view.project.read() as session:
        found = causes_of(view, session, period, wanted, PER_PAGE + 1, (page - 1) * PER_PAGE)
    paging = {"page": page, "has_more": len(found) > PER_PAGE}
    return view.page("failures.html", causes=found[:PER_PAGE], period=period, wanted=wanted, **paging)


@router.get("/failures.csv")
def export(view: Reader, period: Recent, wanted: Search) -> Response:
    with view.project.read() as session:
        causes = causes_of(view, session, period, wanted, MAX_EXPORTED)
    rows = (
        (f.signature, c.verdict, f.rule, f.test, f.text, c.jobs, round(c.seconds), c.first_seen, c.last_seen)
        for c in causes
        for f in [c.finding]
    )
    return csv_file("failures", _COLUMNS, rows)


@router.get("/failures/{signature}")
def failure(view: Reader, signature: str, period: Recent) -> Response:
    project = view.project
    own = sa.and_(StoredFinding.repository_id == project.id, StoredFinding.signature == signature)

    def seen(*columns: Any) -> sa.Select[*tuple[Any, ...]]:
        return sa.select(*columns).select_from(StoredFinding).join(Execution).where(own, with_visible_excerpts(view))

    def ends(order: sa.UnaryExpression[Any], limit: int) -> list[Execution]:
        ids = list(session.scalars(seen(Execution.id).order_by(order, Execution.id).limit(limit)))
        return list(session.scalars(sa.select(Execution).where(Execution.id.in_(ids)).order_by(order)))

    recent = Execution.completed_at >= period.start
    with project.read() as session:
        if not (latest := ends(Execution.completed_at.desc(), SHOWN)):
            raise HTTPException(404, "No job of this repository has failed that way.")
        per_day = seen(DAY, StoredFinding.verdict, sa.func.count()).where(recent).group_by(DAY, StoredFinding.verdict)
        reruns = totals(project, session, seen(NEXT_RESULT).where(recent, MAY_BE_RERUN))
        on_base = seen(Run.base_branch).join(Execution.run).where(recent, Run.base_branch.is_not(None))
        numbers = sa.select(PullCommit.number).filter_by(repository_id=project.id)
        numbers = numbers.where(PullCommit.sha.in_(seen(Execution.head_sha).where(recent))).distinct()
        pulls = sorted(session.scalars(numbers), reverse=True)
        newest = sa.select(Pull).filter_by(repository_id=project.id).where(Pull.number.in_(pulls[:SHOWN]))
        return view.page(
            "failure.html",
            period=period,
            finding=session.scalars(seen(StoredFinding).where(Execution.id == latest[0].id).limit(1)).one().finding,
            latest=latest,
            first=ends(Execution.completed_at.asc(), 1)[0],
            chart=chart_of(period.dates, [(day, verdict, n) for day, verdict, n in totals(project, session, per_day)]),
            jobs=_commonest(project, session, seen(Job.name).join(Execution.job).where(recent)),
            machines=_commonest(project, session, seen(Execution.machine).where(recent, NAMED_MACHINE)),
            branches=_commonest(project, session, on_base),
            reruns=Counter(result for (result,) in reruns if result),
            pulls=list(session.scalars(newest.order_by(Pull.number.desc()))),
            pull_count=len(pulls),
        )


def _commonest(project: Project, session: Session, query: sa.Select[*tuple[Any, ...]]) -> list[tuple[str, int]]:
    (column,) = query.selected_columns
    counted = query.add_columns(sa.func.count()).group_by(column).order_by(sa.func.count().desc(), column)
    return [(name, number) for name, number in totals(project, session, counted.limit(SHOWN))]
