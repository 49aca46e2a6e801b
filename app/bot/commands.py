"""Records commands, and carries each out exactly once."""

from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.bot.autotester.advance import request_retest
from app.bot.autotester.inspections import is_tested
from app.bot.command_actions import VERBS
from app.bot.command_calls import Call
from app.bot.command_parsing import Refusal, Request, parse_request, quoted
from app.bot.render_comment import render
from app.bot.tables import Command, Origin
from app.builds.fetch_runs import runs_of
from app.builds.project import Project
from app.builds.pull_tables import Pull, PullCommit
from app.builds.pulls import fetch_pull
from app.builds.subjects import Subject, proposals_at, pull_subject
from app.core.tasks import Work
from app.triage.assessment import Assessment
from classifiers.masking import mask_text

# So that nobody can spend the repository's writes on refusals.
REPLIES_PER_PERSON = 5


def record_command(project: Project, session: Session, key: str, text: str, **fields: Any) -> Command:
    command = session.scalar(sa.select(Command).filter_by(repository_id=project.id, key=key))
    if command is None:
        command = Command(repository_id=project.id, key=key, text=mask_text(text), received_at=project.now(), **fields)
        if command.sha is None and (pull := session.get(Pull, (project.id, command.pull_number))):
            command.sha = _commit_in_view(project, session, pull, command)
        session.add(command)
        session.flush()
        if not command.is_answered:
            project.schedule(session, Work.OBEY_COMMANDS)
    return command


def unanswered(project: Project) -> list[Command]:
    with project.read() as session:
        query = sa.select(Command).filter_by(repository_id=project.id, is_answered=False)
        return list(session.scalars(query.order_by(Command.asked_at, Command.id)))


def subject_of(project: Project, command: Command) -> Subject | None:
    if command.pull_number is not None:
        return pull_subject(fetch_pull(project, command.pull_number))
    with project.read() as session:
        return next(iter(proposals_at(project, session, command.sha or "")), None)


def carry_out(project: Project, command_id: int, assessment: Assessment | None, is_writer: bool) -> Command:
    """Its effects and its outcome are one transaction. Without an assessment, its commit is no PR's head."""
    with project.write() as session:
        command = session.get_one(Command, command_id)
        if command.accepted is not None:
            return command
        request = Request("rerun", "failed") if command.origin == Origin.LABEL else parse_request(command.text)
        if assessment and assessment.subject.pull:
            command.pull_number = assessment.subject.pull.number
        try:
            if request.verb != "help":
                command.note = _perform(project, session, command, request, assessment, is_writer)
            command.accepted = True
        except Refusal as refusal:
            command.accepted, command.note = False, str(refusal)
        command.reply = _reply(project, session, command, request, is_writer)
        return command


def _perform(
    project: Project,
    session: Session,
    command: Command,
    request: Request,
    assessment: Assessment | None,
    is_writer: bool,
) -> str | None:
    if request.verb not in VERBS:
        raise Refusal(f"There is no command {quoted(request.verb)}. Reply `/ci help` for the list.")
    if assessment is None:
        raise Refusal("A newer commit has been pushed since, so this was meant for an outdated one.")
    call = Call(project, session, command, assessment, is_writer)
    if command.origin == Origin.LABEL and is_writer and call.pull and _has_autotester(project, call.pull):
        return _retest(call, call.pull)
    return VERBS[request.verb](call, request.argument)


def _has_autotester(project: Project, pull: Pull) -> bool:
    return pull.is_open and is_tested(project, pull) and not project.shadow


def _retest(call: Call, pull: Pull) -> str | None:
    """A writer's label starts the AutoTester's jobs even if nothing has failed, and reruns the rest as ever."""
    call.require_current_commit()
    request_retest(call.project, call.session, pull)
    with suppress(Refusal):
        return VERBS["rerun"](call, "failed")
    return None


def _reply(project: Project, session: Session, command: Command, request: Request, is_writer: bool) -> str | None:
    is_told_directly = command.origin in (Origin.API, Origin.DASHBOARD)
    if command.pull_number is None or is_told_directly or not (command.note or request.verb == "help"):
        return None
    earlier = sa.select(sa.func.count()).select_from(Command).where(Command.reply.is_not(None))
    earlier = earlier.filter_by(repository_id=project.id, pull_number=command.pull_number, login=command.login)
    if not is_writer and (session.scalar(earlier) or 0) >= REPLIES_PER_PERSON:
        return None
    return render("reply.md.j2" if command.note else "help.md.j2", command=command, label=project.options.reruns.label)


def _commit_in_view(project: Project, session: Session, pull: Pull, command: Command) -> str:
    """A comment names no commit. If it was written before the head's first run, it meant an earlier one."""
    began = min((run.created_at for run in runs_of(project, session, pull.head_sha)), default=None)
    if began is None or command.asked_at >= began:
        return pull.head_sha
    earlier = sa.select(PullCommit.sha).filter_by(repository_id=project.id, number=pull.number)
    return session.scalar(earlier.where(PullCommit.sha != pull.head_sha).limit(1)) or pull.head_sha
