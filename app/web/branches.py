"""A branch's recent commits, with every job."""

import sqlalchemy as sa
from fastapi import APIRouter, Response
from sqlalchemy.orm import Session

from app.bot.log_visibility import for_readers
from app.builds.finding_tables import StoredFinding
from app.builds.project import Project
from app.builds.subjects import Subject
from app.builds.tables import BaseCommit, Execution
from app.triage.assessment import FailedJob
from app.triage.stored_verdicts import assess
from app.web.access import Page, Reader, RepositoryView, SearchText
from app.web.buttons import Offers
from app.web.grid import Row, grid_of
from app.web.log_visibility import shown
from classifiers.models import Finding

JOBS_PER_PAGE = 60
BRANCHES = 30
# As many as grid.html lists.
BREAKAGES = 6

router = APIRouter()


@router.get("/repos/{owner}/{repo}/branches")
def branches(view: Reader, branch: str = "", q: SearchText = "", page: Page = 1) -> Response:
    project, words = view.project, q.casefold().split()
    with project.read() as session:
        grid = grid_of(project, session, branch or project.repository.default_branch)
        found = [row for row in grid.rows if all(word in row.full_name.casefold() for word in words)]
        rows = found[(page - 1) * JOBS_PER_PAGE : page * JOBS_PER_PAGE]
        return view.page(
            "branches.html",
            grid=grid,
            rows=rows,
            breakages=breakages_of(view, session, rows),
            bisected=_bisected(view, grid.branch, rows),
            branches=list(dict.fromkeys([project.repository.default_branch, grid.branch, *_latest(project, session)])),
            q=q,
            page=page,
            has_more=len(found) > page * JOBS_PER_PAGE,
        )


def breakages_of(view: RepositoryView, session: Session, rows: list[Row]) -> dict[int, Finding]:
    """What fails each broken job, by its newest failed execution."""
    ids = [row.failure_id for row in rows if row.broken_at]
    query = sa.select(Execution, StoredFinding).join(StoredFinding)
    found = session.execute(query.where(Execution.id.in_(ids), StoredFinding.rank == 0))
    return {execution.id: shown(view, execution, row.finding) for execution, row in found}


def _bisected(view: RepositoryView, branch: str, rows: list[Row]) -> dict[int | None, tuple[FailedJob, Offers]]:
    """By each listed breakage's newest failed execution: its verdict, which has what a bisection found."""
    project = view.project
    listed = [row for row in rows if row.broken_at][:BREAKAGES] if project.options.probes.bisect else []
    subjects = [Subject(sha, branch, landed=True) for sha in {row.broken_at[0] for row in listed}]
    return {
        job.last_failure.id: (job, Offers(view, subject))
        for subject in subjects
        for job in for_readers(project, assess(project, subject), view.is_writer).jobs
    }


def _latest(project: Project, session: Session) -> list[str]:
    query = sa.select(BaseCommit.branch).filter_by(repository_id=project.id).group_by(BaseCommit.branch)
    return list(session.scalars(query.order_by(sa.func.max(BaseCommit.arrived_at).desc()).limit(BRANCHES)))
