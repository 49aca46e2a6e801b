"""The task that works through a repository's commands, in the order that they were given."""

from datetime import timedelta

import sqlalchemy as sa

from app.bot.command_parsing import parse_request
from app.bot.command_replies import answer
from app.bot.commands import carry_out, subject_of, unanswered
from app.bot.probe_commands import PROBE_VERBS
from app.bot.tables import Command, Origin
from app.builds.project import Project
from app.builds.repositories import with_current_options
from app.builds.subjects import Subject
from app.core.errors import Postponed, RemoteError
from app.core.tasks import Work
from app.triage.stored_verdicts import assess
from app.worker.commit_context import context_of

# A command about failed jobs waits this long for their verdicts.
WAIT_FOR_VERDICTS = timedelta(minutes=1)


def obey_commands(project: Project, _subject: str) -> None:
    """One command that must wait, or fails, does not hold up the others."""
    project = with_current_options(project)
    errors: list[Exception] = []
    for command in unanswered(project):
        try:
            _obey(project, command)
        except (Postponed, RemoteError) as error:
            errors.append(error)
    if errors:
        raise min(errors, key=lambda error: getattr(error, "seconds", float("inf")))


def _obey(project: Project, command: Command) -> None:
    if command.accepted is None:
        if not _is_meant_for_us(project, command):
            with project.write() as session:
                session.execute(sa.delete(Command).filter_by(id=command.id))
            return
        # Asked every time, so that a right that was taken away is gone at once.
        is_writer = project.api.can_write(command.login)
        subject = subject_of(project, command)
        may_act = is_writer or bool(subject and subject.pull and subject.pull.author == command.login)
        if subject and may_act and _is_about_jobs(command):
            _catch_up(project, subject, command)
        elif subject and may_act and parse_request(command.text).verb == "refresh":
            # If every webhook was lost, nothing else would make us look at this commit's CI.
            context_of(project, subject.sha)
        command = carry_out(project, command.id, assess(project, subject) if subject else None, is_writer)
    answer(project, command)


def _is_meant_for_us(project: Project, command: Command) -> bool:
    if command.origin == Origin.LABEL and command.text.casefold() != project.options.reruns.label.casefold():
        return False
    # A plain token may be a person's, whose own commands count.
    return not (command.login.endswith("[bot]") and command.login == project.services.github.login())


def _is_about_jobs(command: Command) -> bool:
    return command.origin == Origin.LABEL or parse_request(command.text).verb in ("rerun", "mark", *PROBE_VERBS)


def _catch_up(project: Project, subject: Subject, command: Command) -> None:
    context, assessment = context_of(project, subject.sha), assess(project, subject)
    is_unjudged = any(job.failed for job in assessment.unread) or any(job.is_stale for job in assessment.jobs)
    if (context.unread or is_unjudged) and project.now() - command.received_at < WAIT_FOR_VERDICTS:
        project.schedule_alone(Work.FETCH_CONTEXT, subject.sha)
        raise Postponed("failures are being judged", 0.5)
