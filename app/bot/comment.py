"""The one comment on a PR: created at its first failure, and edited from then on."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.bot import write_pacing
from app.bot.autotester.progress import progress_of
from app.bot.links import links_for
from app.bot.log_visibility import for_readers
from app.bot.merge_queue import removal_of
from app.bot.pushes import Push, follow_push
from app.bot.render_comment import MARKER, Notes, render, render_summary
from app.bot.summary import Summary, summarise
from app.bot.tables import PullComment
from app.builds.log_visibility import may_see_all_excerpts
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.pulls import fetch_pull, is_muted
from app.core.errors import RemoteError, UserError
from app.core.tasks import Work
from app.integrations.github import payloads
from app.probes.changed_tests import stress_report
from app.triage.assessment import Assessment

TWIN_WATCH = timedelta(seconds=60)


def summary_of(project: Project, assessment: Assessment, is_writer: bool = False) -> Summary:
    assessment = for_readers(project, assessment, is_writer)
    summary = summarise(assessment, project.now(), timedelta(minutes=project.options.queued_minutes))
    summary = replace(summary, removal=removal_of(project, assessment.subject, is_writer))
    if project.options.probes.stress and may_see_all_excerpts(project, is_writer):
        summary = replace(summary, stress=stress_report(project, summary.sha))
    pull = assessment.subject.pull if project.options.autotester.jobs else None
    return replace(summary, autotester=progress_of(project, pull, is_writer)) if pull else summary


def summary_text(
    project: Project,
    summary: Summary,
    with_commands: bool = False,
    push: Push | None = None,
    notes: Notes | None = None,
) -> str:
    return render_summary(
        summary,
        notes or {},
        links=links_for(project, summary),
        repository_url=project.repository.url,
        config_fault=project.repository.config_fault,
        queued_minutes=project.options.queued_minutes,
        with_commands=with_commands,
        push=push or Push(),
    )


def comment_body(
    project: Project, summary: Summary, with_commands: bool = True, push: Push | None = None, notes: Notes | None = None
) -> str:
    return f"{MARKER}\n{summary_text(project, summary, with_commands, push, notes)}"


def draft_comment(project: Project, number: int, summary: Summary, notes: Notes) -> dict[str, Any]:
    """Before the transaction, because rendering would hold up the other writers."""
    with project.read() as session:
        earlier = session.scalar(sa.select(PullComment.wanted).filter_by(repository_id=project.id, number=number))
    push, memory = follow_push((earlier or {}).get("memory"), summary)
    return {"body": comment_body(project, summary, push=push, notes=notes), "memory": memory}


def want_comment(project: Project, session: Session, number: int, summary: Summary, draft: dict[str, Any]) -> None:
    """Store what the comment should say, and have it published."""
    is_its = (PullComment.repository_id == Pull.repository_id) & (PullComment.number == Pull.number)
    query = sa.select(Pull, PullComment).where(Pull.repository_id == project.id, Pull.number == number)
    pull, row = session.execute(query.outerjoin(PullComment, is_its)).one()
    muted = is_muted(session, pull)
    has_failures = summary.sections or summary.replaced or summary.allowed
    has_news = has_failures or summary.removal or summary.autotester or any(hold.fault for hold in summary.holds)
    is_due = pull.is_open and not muted and (has_news or (summary.stress and summary.stress.is_news))
    if pull.head_sha != summary.sha or not (row or is_due):
        return
    row = row or PullComment(repository_id=project.id, number=number)
    body = f"{MARKER}\n{render('muted.md.j2')}" if muted else draft["body"]
    wanted = {**draft, "body": body, "may_create": bool(is_due)}
    gist = write_pacing.gist(
        summary, muted, project.repository.config_fault, summary.autotester and summary.autotester.gist
    )
    if write_pacing.update(row, summary.sha, wanted, gist, summary.finished) and not project.shadow:
        project.schedule(session, Work.PUBLISH_COMMENT, number)
    session.add(row)


def publish_comment(project: Project, number: str) -> str | None:
    """Return the commit, if the comment has just said something new about it."""
    key = (project.id, int(number))
    with project.read() as session:
        row = session.get(PullComment, key)
    if project.shadow or row is None:
        return None
    has_new_gist = False
    if write_pacing.digest(row.wanted) != row.posted_digest:
        write_pacing.wait_for_turn(row, write_pacing.COMMENT_BACKOFF_SECONDS, project.now())
        # A push may have happened although its webhook has not come yet. New counts do no harm even then.
        is_routine = row.writes and row.gist == row.posted_gist
        if (is_routine or fetch_pull(project, row.number).head_sha == row.sha) and (comment_id := _write(project, row)):
            with project.write() as session:
                stored = session.get_one(PullComment, key)
                write_pacing.note_posted(stored, row, comment_id, project.now())
            row, has_new_gist = stored, not is_routine and stored.sha == row.sha
    _remove_twins(project, row)
    return row.sha if has_new_gist else None


def post_now(project: Project, number: int, body: str) -> str:
    """For a command with no worker behind it. Return the comment's address."""
    if project.shadow:
        raise UserError("Shadow mode is on, so nothing is posted.")
    if existing := own_comments(project, number):
        project.api.edit_comment(existing[0].id, body)
        return existing[0].html_url
    return project.api.create_comment(number, body).html_url


def own_comments(project: Project, number: int, marker: str = MARKER) -> list[payloads.Comment]:
    """Anyone can copy a marker, so the author decides."""
    login = project.services.github.login().lower()
    return [c for c in project.api.comments(number) if c.body.startswith(marker) and c.user.login.lower() == login]


def _write(project: Project, row: PullComment) -> int | None:
    body = row.wanted["body"]
    if row.github_id:
        try:
            project.api.edit_comment(row.github_id, body)
            return row.github_id
        except RemoteError as error:
            if error.status != 404:
                raise
    if existing := own_comments(project, row.number):
        if existing[0].body != body:
            project.api.edit_comment(existing[0].id, body)
        return existing[0].id
    if not row.wanted["may_create"]:
        return None
    write_pacing.wait_for_effect(row.sent_at, project.now())
    with project.write() as session:
        stored = session.get_one(PullComment, (project.id, row.number))
        if stored.sent_at:
            stored.twin_possible_until = project.now() + TWIN_WATCH
        stored.sent_at = project.now()
    return project.api.create_comment(row.number, body).id


def _remove_twins(project: Project, row: PullComment) -> None:
    if row.twin_possible_until is None or row.github_id is None:
        return
    left = (row.twin_possible_until - project.now()).total_seconds()
    for comment in own_comments(project, row.number):
        if comment.id != row.github_id:
            project.api.delete_comment(comment.id)
    with project.write() as session:
        if left > 0:
            project.schedule(session, Work.PUBLISH_COMMENT, row.number, left)
        else:
            session.get_one(PullComment, (project.id, row.number)).twin_possible_until = None
