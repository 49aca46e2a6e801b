"""Pull requests, and commits that are on a branch or in a merge queue."""

from typing import Annotated, Any, Literal

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Query, Response

from app.bot.comment import summary_of
from app.bot.render_comment import render
from app.bot.tables import Command
from app.builds.project import Project
from app.builds.pull_tables import Pull, PullCommit
from app.builds.pulls import is_muted
from app.builds.subjects import Subject, subjects_at
from app.builds.tables import BaseCommit, Commit
from app.probes.queries import hypotheses_of_commit
from app.triage.stored_verdicts import assess, verdict_history
from app.web.access import Id, Page, Reader, RepositoryView, SearchText, see_other
from app.web.buttons import Offers
from app.web.causes import count_elsewhere
from app.web.grid import neighbours
from app.web.job_counts import tallies_of

PULLS_PER_PAGE = 25
EARLIER_COMMITS = 8
CommandId = Annotated[int, Query(ge=0, lt=2**63)]

router = APIRouter(prefix="/repos/{owner}/{repo}")


@router.get("/pulls")
def pulls(view: Reader, state: Literal["open", "closed"] = "open", q: SearchText = "", page: Page = 1) -> Response:
    query = sa.select(Pull).filter_by(repository_id=view.project.id, is_open=state == "open")
    query = query.where(*map(_mentions, q.split()[:8])).order_by(Pull.number.desc())
    with view.project.read() as session:
        found = list(session.scalars(query.offset((page - 1) * PULLS_PER_PAGE).limit(PULLS_PER_PAGE + 1)))
        tallies = tallies_of(view.project, session, [(pull, pull.head_sha) for pull in found])
    paging = {"page": page, "has_more": len(found) > PULLS_PER_PAGE}
    return view.page("pulls.html", pulls=found[:PULLS_PER_PAGE], tallies=tallies, state=state, q=q, **paging)


@router.get("/pulls/{number}")
def pull(view: Reader, number: Id, commit: str | None = None, command: CommandId = 0) -> Response:
    project, found = view.project, find_pull(view.project, number)
    subject = subject_in(project, found, commit or found.head_sha)
    with project.read() as session:
        own = sa.select(PullCommit.sha).filter_by(repository_id=project.id, number=number)
        newest = sa.select(Commit).filter_by(repository_id=project.id).where(Commit.sha.in_(own))
        commits = list(session.scalars(newest.order_by(Commit.first_seen_at.desc()).limit(EARLIER_COMMITS)))
        asked = sa.select(Command).filter_by(repository_id=project.id, pull_number=number)
        context = {
            "commits": commits,
            "tallies": tallies_of(project, session, [(found, each.sha) for each in commits]),
            "commands": list(session.scalars(asked.order_by(Command.id.desc()).limit(6))),
            "outcome": session.scalar(asked.filter_by(id=command, login=view.visitor.login)) if command else None,
            "muted": is_muted(session, found),
        }
    return _verdicts(view, "pull.html", subject, **context)


@router.get("/commits/{sha}")
def commit(view: Reader, sha: str, command: CommandId = 0) -> Response:
    subject = find_commit(view.project, sha)
    if subject.pull:
        return see_other(f"{view.root}/pulls/{subject.pull.number}?commit={subject.sha}")
    with view.project.read() as session:
        landed = session.get(BaseCommit, (view.project.id, subject.branch, sha))
        older, newer = neighbours(session, landed) if landed else (None, None)
        asked = sa.select(Command).filter_by(repository_id=view.project.id, id=command, login=view.visitor.login)
        outcome = session.scalar(asked) if command else None
    message = landed.message.partition("\n")[0] if landed else ""
    return _verdicts(view, "commit.html", subject, message=message, older=older, newer=newer, outcome=outcome)


def find_commit(project: Project, sha: str) -> Subject:
    with project.read() as session:
        subjects = subjects_at(project, session, sha)
    if not subjects:
        raise HTTPException(404, "No such commit is known. Give its full SHA.")
    return subjects[0]


def find_pull(project: Project, number: int) -> Pull:
    with project.read() as session:
        found = session.get(Pull, (project.id, number))
    if found is None:
        raise HTTPException(404, "No event about this pull request has arrived yet.")
    return found


def subject_in(project: Project, pull: Pull, sha: str) -> Subject:
    with project.read() as session:
        if sha != pull.head_sha and session.get(PullCommit, (project.id, sha, pull.number)) is None:
            raise HTTPException(404, "That commit has never been this pull request's head.")
    return Subject(sha, pull.base_branch, pull)


def _mentions(word: str) -> sa.ColumnElement[bool]:
    places = (Pull.title.icontains(word, autoescape=True), sa.func.lower(Pull.author) == word.lower().removeprefix("@"))
    return sa.or_(*places, sa.cast(Pull.number, sa.Text) == word.removeprefix("#"))


def _verdicts(view: RepositoryView, template: str, subject: Subject, **context: Any) -> Response:
    assessment = assess(view.project, subject)
    summary = summary_of(view.project, assessment, view.is_writer)
    with view.project.read() as session:
        history = verdict_history(view.project, session, subject)
        hypotheses = hypotheses_of_commit(view.project, session, subject.sha)
        signatures = {entry.lead.finding.signature for entries in summary.sections.values() for entry in entries}
        elsewhere = count_elsewhere(view, session, signatures, subject.sha)
    return view.page(
        template,
        subject=subject,
        assessment=assessment,
        summary=summary,
        # The comment's own words.
        answer=render("answer.md.j2", summary=summary).strip(),
        history=history,
        hypotheses=hypotheses,
        elsewhere=elsewhere,
        offers=Offers(view, subject),
        **context,
    )
