"""The repositories that a visitor may read."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Response
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.repositories import is_served
from app.builds.services import Services
from app.builds.tables import Execution, Repository
from app.core.errors import Postponed, RemoteError
from app.web.access import Anyone
from app.web.api.access import AppRights
from app.web.period import DAY, Period
from app.web.totals import totals

TREND_DAYS = 14
# Each repository may need a question to GitHub.
_AT_ONCE = 8

router = APIRouter()


@dataclass(frozen=True)
class Glance:
    repository: Repository
    open_pulls: int
    # Failed jobs per day, oldest first.
    trend: list[int]


@router.get("/")
def home(view: Anyone, rights: AppRights) -> Response:
    served, period = served_projects(view.services), Period(TREND_DAYS, view.services.clock.now().date())
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        allowed = list(pool.map(lambda project: rights.can_read(project, view.visitor), served))
    with view.services.database.read() as session:
        rows = [_glance(p, session, period) for p, is_allowed in zip(served, allowed, strict=True) if is_allowed]
    return view.page("home.html", rows=rows, period=period, is_connected=view.services.settings.is_connected)


def _glance(project: Project, session: Session, period: Period) -> Glance:
    pulls = sa.select(sa.func.count()).where(Pull.repository_id == project.id, Pull.is_open)
    per_day = sa.select(DAY, sa.func.count()).select_from(Execution).where(period.failures(project)).group_by(DAY)
    failed = dict(totals(project, session, per_day))
    return Glance(project.repository, session.scalar(pulls) or 0, [failed.get(str(day), 0) for day in period.dates])


def served_projects(services: Services) -> list[Project]:
    with services.database.read() as session:
        query = sa.select(Repository).where(Repository.lookup_name.is_not(None)).order_by(Repository.lookup_name)
        repositories = list(session.scalars(query))
    try:
        return [Project(services, each) for each in repositories if is_served(services, each.full_name)]
    except (RemoteError, Postponed):
        raise HTTPException(503, "GitHub could not be asked who owns the App.") from None
