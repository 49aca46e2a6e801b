"""The search over failures, and one failure's story."""

from collections import Counter, defaultdict
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from fastapi import APIRouter, Depends, HTTPException, Response
from sqlalchemy.orm import Session

from app.builds.finding_tables import StoredFinding
from app.builds.project import Project
from app.builds.pull_tables import Pull, PullCommit
from app.builds.tables import Execution, Job, Run
from app.web.access import Page, Reader, RepositoryView, SearchText
from app.web.causes import Order, Wanted, causes_of
from app.web.charts import chart_of
from app.web.exports import csv_file
from app.web.log_visibility import with_visible_excerpts
from app.web.machines import NAMED_MACHINE
from app.web.period import DAY, Period, Recent
from app.web.rerun_outcomes import MAY_BE_RERUN, NEXT_RESULT
from app.web.totals import totals
from classifiers.models import Verdict

PER_PAGE = 30
MAX_EXPORTED = 1000
SHOWN = 8
_COLUMNS = ("signature", "verdict", "rule", "test", "text", "jobs", "ci_seconds", "first_seen", "last_seen")
_PULL_COLUMNS = ("number", "title", "author", "state", "url")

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
        pulls: dict[str, list[str]] = defaultdict(list)
        hit = _pulls_hit(view, period, [cause.finding.signature for cause in causes])
        for number, signature in session.execute(
            hit.add_columns(StoredFinding.signature).distinct().order_by(PullCommit.number)
        ):
            pulls[signature].append(f"#{number}")
    rows = (
        (
            f.signature,
            c.verdict,
            f.rule,
            f.test,
            f.text,
            c.jobs,
            round(c.seconds),
            c.first_seen,
            c.last_seen,
            " ".join(pulls[f.signature]),
        )
        for c in causes
        for f in [c.finding]
    )
    return csv_file("failures", (*_COLUMNS, "pulls"), rows)


@router.get("/failures/{signature}/pulls.csv")
def export_pulls(view: Reader, signature: str, period: Recent) -> Response:
    with view.project.read() as session:
        pulls = session.scalars(_pulls(view, _pulls_hit(view, period, [signature])))
        rows = [(p.number, p.title, p.author, "open" if p.is_open else "closed", p.url) for p in pulls]
    return csv_file("pulls", _PULL_COLUMNS, rows)


@router.get("/failures/{signature}")
def failure(view: Reader, signature: str, period: Recent, page: Page = 1) -> Response:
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
        hit = totals(project, session, _pulls_hit(view, period, [signature]).distinct())
        numbers = sorted((number for (number,) in hit), reverse=True)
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
            pulls=list(session.scalars(_pulls(view, numbers[(page - 1) * SHOWN : page * SHOWN]))),
            pull_count=len(numbers),
            page=page,
            has_more=len(numbers) > page * SHOWN,
        )


def _pulls(view: RepositoryView, numbers: list[int] | sa.Select[int]) -> sa.Select[Pull]:
    own = sa.select(Pull).filter_by(repository_id=view.project.id)
    return own.where(Pull.number.in_(numbers)).order_by(Pull.number.desc())


def _pulls_hit(view: RepositoryView, period: Period, signatures: list[str]) -> sa.Select[int]:
    """Their numbers, once for each finding."""
    is_head = (PullCommit.repository_id == Execution.repository_id) & (PullCommit.sha == Execution.head_sha)
    query = sa.select(PullCommit.number).select_from(StoredFinding).join(Execution).join(PullCommit, is_head)
    query = query.where(StoredFinding.repository_id == view.project.id, StoredFinding.signature.in_(signatures))
    return query.where(Execution.completed_at >= period.start, with_visible_excerpts(view))


def _commonest(project: Project, session: Session, query: sa.Select[*tuple[Any, ...]]) -> list[tuple[str, int]]:
    (column,) = query.selected_columns
    counted = query.add_columns(sa.func.count()).group_by(column).order_by(sa.func.count().desc(), column)
    return [(name, number) for name, number in totals(project, session, counted.limit(SHOWN))]
