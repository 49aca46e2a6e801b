"""Carries out a `/ci` command while its giver waits: for a button, the API or an agent."""

from uuid import uuid4

from fastapi import HTTPException

from app.bot.commands import carry_out, record_command
from app.bot.tables import Command, Origin
from app.builds.project import Project
from app.builds.repositories import with_current_options
from app.core.errors import Postponed, RemoteError
from app.triage.assessment import Assessment
from app.web.api.rights import Rights, Role
from app.web.api.visitors import Visitor


def ready_to_act(project: Project, visitor: Visitor, rights: Rights) -> tuple[Project, bool]:
    """The project with its current options, and whether the visitor may write to it."""
    if not visitor.may_act:
        raise HTTPException(403, "This token is read-only. Its owner can make one that may act, at /tokens.")
    try:
        project = with_current_options(project)
    except (RemoteError, Postponed):
        raise HTTPException(503, "GitHub could not be asked for the repository's options. Try again.") from None
    # Asked every time, so that a right that was taken away is gone at once.
    is_writer = rights.role(project, visitor, afresh=True) >= Role.WRITE
    if not rights.can_read(project, visitor):
        raise HTTPException(404, "You can no longer read this repository.")
    return project, is_writer


def give_command(
    project: Project,
    assessment: Assessment,
    text: str,
    origin: Origin,
    login: str | None,
    is_writer: bool,
    sha: str = "",
) -> Command:
    """`sha` is the commit that the giver was looking at."""
    subject = assessment.subject
    who = {"origin": origin, "login": login, "asked_at": project.now(), "is_answered": True}
    where = {"pull_number": subject.pull and subject.pull.number, "sha": sha or subject.sha}
    with project.write() as session:
        command = record_command(project, session, f"{origin}/{uuid4()}", text, **who, **where)
    return carry_out(project, command.id, assessment, is_writer)
