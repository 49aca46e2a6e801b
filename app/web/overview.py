"""A repository's front page."""

from collections import Counter

import sqlalchemy as sa
from fastapi import APIRouter, Response
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.subjects import ON_BRANCH
from app.builds.tables import Execution, Status
from app.integrations.providers.interface import State
from app.triage.case import Standing
from app.triage.tables import StoredVerdict, VerdictChange
from app.web.access import Reader
from app.web.branches import breakages_of
from app.web.causes import Wanted, causes_of
from app.web.charts import Chart, chart_of
from app.web.grid import grid_of
from app.web.job_counts import tallies_of
from app.web.period import DAY, Period, Recent, seconds_taken
from app.web.rerun_outcomes import MAY_BE_RERUN, NEXT_RESULT
from app.web.totals import totals
from classifiers.models import Verdict

SHOWN = 6
JOBS_SHOWN = 12

router = APIRouter()


@router.get("/repos/{owner}/{repo}")
def overview(view: Reader, period: Recent, branch: str = "") -> Response:
    project = view.project
    with project.read() as session:
        grid = grid_of(project, session, branch or project.repository.default_branch)
        ((lost,),) = totals(
            project, session, sa.select(sa.func.sum(seconds_taken(project))).where(period.failures(project))
        )
        return view.page(
            "overview.html",
            period=period,
            attention=_needing_attention(project, session),
            grid=grid,
            rows=grid.rows[:JOBS_SHOWN],
            breakages=breakages_of(view, session, grid.rows[:SHOWN]),
            chart=_per_day(project, session, period),
            costliest=causes_of(view, session, period, Wanted(order="time"), SHOWN),
            flaky=_flaky_record(project, session, period),
            seconds_lost=lost or 0,
        )


def _needing_attention(project: Project, session: Session) -> list[tuple[Pull, dict[str, int]]]:
    """Open pull requests with a job that still counts against them, the latest news first."""
    at_head = sa.select(sa.func.max(Execution.id)).select_from(StoredVerdict).join(Execution).correlate(Pull)
    at_head = at_head.where(StoredVerdict.repository_id == project.id, StoredVerdict.sha == Pull.head_sha)
    is_cleared = sa.and_(
        StoredVerdict.verdict.in_((Verdict.FLAKY, Verdict.INFRA)), NEXT_RESULT.is_not_distinct_from(State.PASSED)
    )
    news = at_head.where(~is_cleared).scalar_subquery()
    # Another CI system has reported a failure, and has yet to answer for it.
    unread = sa.select(Status.sha).filter_by(repository_id=project.id, is_settled=False, state=State.FAILED)
    query = sa.select(Pull, news, Pull.head_sha.in_(unread)).where(Pull.repository_id == project.id, Pull.is_open)
    # Chosen and sorted here, as SQL would work out the news once for each.
    rows = sorted(session.execute(query), key=lambda row: (not row[2], -(row[1] or 0)))
    candidates = [pull for pull, has_news, is_unread in rows if has_news or is_unread]
    found: list[tuple[Pull, dict[str, int]]] = []
    # The query cannot tell that a newer run has replaced a failure. The tallies can.
    for start in range(0, len(candidates), SHOWN):
        pulls = candidates[start : start + SHOWN]
        tallies = tallies_of(project, session, [(pull, pull.head_sha) for pull in pulls])
        pairs = [(pull, tallies[pull.number, pull.head_sha]) for pull in pulls]
        found += [(pull, tally) for pull, tally in pairs if set(tally) & set(Verdict)]
        if len(found) >= SHOWN:
            break
    return found[:SHOWN]


def _per_day(project: Project, session: Session, period: Period) -> Chart:
    """Each failed job of a pull request or a merge queue."""
    query = sa.select(DAY, StoredVerdict.verdict, sa.func.count(Execution.id.distinct())).select_from(Execution)
    query = query.join(StoredVerdict).where(period.failures(project), StoredVerdict.subject != ON_BRANCH)
    return chart_of(period.dates, totals(project, session, query.group_by(DAY, StoredVerdict.verdict)))


def _flaky_record(project: Project, session: Session, period: Period) -> Counter[str]:
    """Of the jobs that we called flaky before a rerun could tell, how the rerun ended."""
    predicted = sa.exists().where(
        VerdictChange.execution_id == Execution.id,
        VerdictChange.verdict == Verdict.FLAKY,
        VerdictChange.standing != Standing.CONFIRMED,
    )
    query = sa.select(NEXT_RESULT).select_from(Execution).where(period.failures(project), MAY_BE_RERUN, predicted)
    return Counter(result for (result,) in totals(project, session, query) if result)
