"""Tells people what came of their command: a reaction, the label's removal, and a reply where there is more to say."""

import logging

from app.bot import write_pacing
from app.bot.comment import own_comments
from app.bot.tables import Command, Origin
from app.builds.project import Project
from app.core.errors import RemoteError

log = logging.getLogger(__name__)


def answer(project: Project, command: Command) -> None:
    if not project.shadow:
        for step in (_acknowledge, _reply):
            try:
                step(project, command)
            except RemoteError as error:
                if not error.is_refusal:
                    raise
                log.warning("Cannot answer command %s: %s", command.key, error)
    with project.write() as session:
        session.get_one(Command, command.id).is_answered = True


def _acknowledge(project: Project, command: Command) -> None:
    if command.comment_id:
        project.api.react(command.comment_id, "+1" if command.accepted else "confused")
    if command.origin == Origin.LABEL and command.pull_number:
        project.api.remove_label(command.pull_number, command.text)


def _reply(project: Project, command: Command) -> None:
    if not (command.reply and command.pull_number):
        return
    marker = f"<!-- citriage-reply {write_pacing.digest(command.key)[:16]} -->"
    write_pacing.wait_for_effect(command.reply_sent_at, project.now())
    if command.reply_sent_at and own_comments(project, command.pull_number, marker):
        return
    with project.write() as session:
        session.get_one(Command, command.id).reply_sent_at = project.now()
    project.api.create_comment(command.pull_number, f"{marker}\n{command.reply}")
