"""What each webhook event says, as observations. Nothing here calls GitHub."""

from collections.abc import Callable
from typing import Any

from sqlalchemy.orm import Session

from app.bot import check_run as checks
from app.bot.command_parsing import find_command
from app.bot.commands import record_command
from app.bot.tables import Origin
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.pulls import record_pull
from app.builds.record_runs import MERGE_QUEUE_BRANCH, commit_row, record_job, record_run, touch_commit
from app.builds.stale_verdicts import mark_commit
from app.builds.statuses import record_status
from app.core.tasks import Work
from app.integrations.github import payloads
from app.integrations.github.payloads import Payload
from app.integrations.providers import actions, statuses
from app.integrations.providers.interface import JobReport, State
from app.worker.tables import Delivery

JOB_EVENT = "workflow_job"
# Most events only move a job along. The counts catch up after a tenth of the commit's age, within these bounds.
SOONEST_COUNTS, LATEST_COUNTS = 30, 300
# For a cancelled job, and one that does not fit what is known of its run. They come in bursts, and one look serves all.
BURST_DELAY_SECONDS = 1
_BUTTON_COMMANDS = {"rerun_flaky": "rerun", "rerun_failed": "rerun failed", "refresh": "refresh"}


class Envelope(Payload):
    action: str = ""
    repository: payloads.Repository
    installation: payloads.Installation | None = None
    sender: payloads.User = payloads.User()


class JobEvent(Envelope):
    workflow_job: payloads.Job

    @property
    def report(self) -> JobReport | None:
        return actions.read_job(self.workflow_job)


class RunEvent(Envelope):
    workflow_run: payloads.Run


class PullEvent(Envelope):
    pull_request: payloads.PullRequest
    label: payloads.Label | None = None
    # Why it was dequeued.
    reason: str = ""


class Issue(Payload):
    number: payloads.Id
    pull_request: dict[str, Any] | None = None


class CommentEvent(Envelope):
    issue: Issue
    comment: payloads.Comment


class RequestedAction(Payload):
    identifier: str = ""


class CheckRunEvent(Envelope):
    check_run: payloads.CheckRun
    requested_action: RequestedAction = RequestedAction()


class StatusEvent(payloads.Status):
    sha: payloads.Sha


class MergeGroup(Payload):
    head_sha: payloads.Sha
    head_ref: str = ""
    base_ref: str


class MergeGroupEvent(Envelope):
    merge_group: MergeGroup


def workflow_job(project: Project, session: Session, report: JobReport) -> None:
    execution, commit = record_job(project, session, report), commit_row(project, session, report.head_sha)
    if commit.backfilled_at and report.state.is_final:
        # A backfill may have overtaken a job's webhook, but a job that has just ended is not old.
        commit.backfilled_at = None
        project.schedule(session, Work.FETCH_CONTEXT, commit.sha)
    if execution is None:
        return
    run = execution.run
    if execution.state == State.FAILED and not run.has_context:
        delay = 0.0
    elif execution.state == State.CANCELLED or run.event is None or run.state.is_final:
        delay = BURST_DELAY_SECONDS
    else:
        age = project.now() - commit.first_seen_at
        delay = min(max(SOONEST_COUNTS, age.total_seconds() / 10), LATEST_COUNTS)
    project.schedule(session, Work.FETCH_CONTEXT, run.head_sha, delay)
    if execution.attempt > 1:
        project.schedule(session, Work.JUDGE, run.head_sha)


def workflow_run(project: Project, session: Session, payload: Any, _delivery: Delivery) -> None:
    report = actions.read_run(RunEvent.model_validate(payload).workflow_run)
    if record_run(project, session, report):
        project.schedule(session, Work.FETCH_CONTEXT, report.head_sha)


def pull_request(project: Project, session: Session, payload: Any, delivery: Delivery) -> None:
    event = PullEvent.model_validate(payload)
    pull = event.pull_request
    link = record_pull(project, session, pull)
    if event.action in ("opened", "synchronize"):
        link.base_sha = pull.base.sha
        mark_commit(project, session, link.sha)
    if event.action in ("enqueued", "dequeued"):
        _note_queueing(project, session, event)
    if event.label and event.label.name.casefold() == project.options.autotester.automerge_label.casefold():
        project.schedule(session, Work.FETCH_CONTEXT, link.sha)
    if event.action == "labeled" and event.label:
        # Whether it is the retest label is decided later, with the repository's current options.
        record_command(
            project,
            session,
            f"label/{delivery.guid}",
            event.label.name,
            origin=Origin.LABEL,
            login=event.sender.login,
            pull_number=pull.number,
            sha=pull.head.sha,
            asked_at=delivery.received_at,
        )


def _note_queueing(project: Project, session: Session, event: PullEvent) -> None:
    told = event.pull_request
    pull = session.get_one(Pull, (project.id, told.number))
    # A late delivery may be about an earlier stay in the queue.
    is_late = bool(told.updated_at and pull.queue_news_at and told.updated_at < pull.queue_news_at)
    if pull.head_sha == told.head.sha and not is_late:
        pull.dequeued_for = (event.reason.upper() or "UNKNOWN") if event.action == "dequeued" else None
        pull.queue_news_at = told.updated_at
        project.schedule(session, Work.JUDGE, pull.head_sha)


def pull_request_review(project: Project, session: Session, payload: Any, _delivery: Delivery) -> None:
    """Reviews are not stored: whoever needs an approval asks GitHub."""
    link = record_pull(project, session, PullEvent.model_validate(payload).pull_request)
    project.schedule(session, Work.FETCH_CONTEXT, link.sha)


def issue_comment(project: Project, session: Session, payload: Any, delivery: Delivery) -> None:
    event = CommentEvent.model_validate(payload)
    comment = event.comment
    is_new_on_pull = event.action == "created" and event.issue.pull_request is not None
    if is_new_on_pull and not comment.body.startswith("<!-- citriage") and (text := find_command(comment.body)):
        record_command(
            project,
            session,
            f"comment/{comment.id}",
            text,
            origin=Origin.COMMENT,
            login=comment.user.login,
            pull_number=event.issue.number,
            comment_id=comment.id,
            url=comment.html_url,
            asked_at=comment.created_at or delivery.received_at,
        )


def check_run(project: Project, session: Session, payload: Any, delivery: Delivery) -> None:
    event = CheckRunEvent.model_validate(payload)
    if report := statuses.read_check(event.check_run):
        record_status(project, session, report)
    # GitHub sends these two actions only to the App that owns the check run.
    button = event.requested_action.identifier if event.action == "requested_action" else None
    text = "refresh" if event.action == "rerequested" else _BUTTON_COMMANDS.get(button or "")
    if text and event.check_run.name == checks.NAME:
        record_command(
            project,
            session,
            f"button/{delivery.guid}",
            text,
            origin=Origin.BUTTON,
            login=event.sender.login,
            sha=event.check_run.head_sha,
            asked_at=delivery.received_at,
        )


def status(project: Project, session: Session, payload: Any, _delivery: Delivery) -> None:
    event = StatusEvent.model_validate(payload)
    if report := statuses.read_status(event.sha, event):
        record_status(project, session, report)


def merge_group(project: Project, session: Session, payload: Any, _delivery: Delivery) -> None:
    event = MergeGroupEvent.model_validate(payload)
    if event.action == "checks_requested":
        group = event.merge_group
        touch_commit(project, session, group.head_sha).queued_for = group.base_ref.removeprefix("refs/heads/")
        queued = MERGE_QUEUE_BRANCH.fullmatch(group.head_ref)
        if queued and (pull := session.get(Pull, (project.id, int(queued["number"])))):
            pull.queue_sha = group.head_sha
        project.schedule(session, Work.FETCH_CONTEXT, group.head_sha)


def repository(project: Project, _session: Session, _payload: Any, _delivery: Delivery) -> None:
    """Its new name is already stored; its visibility may have changed too."""
    project.repository.checked_at = None


HANDLERS: dict[str, Callable[[Project, Session, Any, Delivery], None]] = {
    handler.__name__: handler
    for handler in (
        workflow_run,
        pull_request,
        pull_request_review,
        issue_comment,
        check_run,
        status,
        merge_group,
        repository,
    )
}
