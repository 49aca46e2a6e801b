"""Finds `/ci` commands and the retest label without their webhooks."""

from datetime import datetime

import sqlalchemy as sa

from app.bot.command_parsing import find_command
from app.bot.commands import record_command
from app.bot.tables import Command, Origin
from app.builds.project import Project
from app.integrations.github import payloads, polling


def poll_commands(project: Project, since: datetime) -> None:
    # The list is by time of last edit, and editing a comment gives no command.
    for comment in polling.comments_since(project.api, since.replace(minute=since.minute // 10 * 10, second=0)):
        number, text = comment.issue_url.rpartition("/")[2], find_command(comment.body)
        is_new_on_pull = "/pull/" in comment.html_url and comment.created_at and comment.created_at >= since
        if text and is_new_on_pull and number.isdecimal() and not comment.body.startswith("<!-- citriage"):
            who = {"login": comment.user.login, "url": comment.html_url, "asked_at": comment.created_at}
            where = {"origin": Origin.COMMENT, "pull_number": int(number), "comment_id": comment.id}
            with project.write() as session:
                record_command(project, session, f"comment/{comment.id}", text, **who, **where)


def poll_label(project: Project, pull: payloads.PullRequest) -> None:
    wanted = project.options.reruns.label.casefold()
    label = next((label for label in pull.labels if label.name.casefold() == wanted), None)
    events = polling.issue_events(project.api, pull.number) if label and pull.state == "open" else []
    event = next((e for e in reversed(events) if e.event == "labeled" and e.label == label), None)
    if label is None or event is None:
        return
    where = {"origin": Origin.LABEL, "pull_number": pull.number}
    # An App's delivery log may have brought the same event under another key.
    known = sa.select(Command.id).filter_by(repository_id=project.id, is_answered=False, **where)
    with project.write() as session:
        if session.scalar(known.limit(1)) is None:
            who = {"login": event.actor.login, "asked_at": event.created_at}
            record_command(project, session, f"label-event/{event.id}", label.name, **who, **where)
