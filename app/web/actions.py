"""The buttons. Each is a `/ci` command, with its rights and its record. A GET only shows the button."""

from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Response

from app.bot.command_parsing import MAX_LENGTH, mark_readings
from app.bot.probe_commands import PROBE_VERBS
from app.bot.tables import Command, Origin
from app.builds.subjects import Subject, pull_subject
from app.triage.assessment import Assessment, FailedJob
from app.triage.stored_verdicts import assess
from app.web.access import Fields, Id, Page, Reader, RepositoryView, see_other
from app.web.api.access import AppRights
from app.web.api.commands import give_command, ready_to_act
from app.web.api.rights import Rights
from app.web.buttons import Offers
from app.web.pulls import find_commit, find_pull

COMMANDS_PER_PAGE = 50
Verb = Literal["rerun", "mark", "probe", "bisect", "stress", "sanitize", "refresh", "mute", "unmute"]

router = APIRouter(prefix="/repos/{owner}/{repo}")


@router.get("/pulls/{number}/{verb}")
def confirm(view: Reader, number: Id, verb: Verb, job: str = "", commit: str = "") -> Response:
    return _confirm(view, pull_subject(find_pull(view.project, number)), verb, job, commit)


@router.post("/pulls/{number}/{verb}")
def act(view: Reader, number: Id, verb: Verb, fields: Fields, rights: AppRights) -> Response:
    command = _act(view, pull_subject(find_pull(view.project, number)), verb, fields, rights)
    return see_other(f"{view.root}/pulls/{number}?command={command.id}")


@router.get("/commits/{sha}/rerun")
def confirm_on_commit(view: Reader, sha: str, job: str = "") -> Response:
    return _confirm(view, _without_pull(view, sha), "rerun", job, sha)


@router.post("/commits/{sha}/rerun")
def rerun_on_commit(view: Reader, sha: str, fields: Fields, rights: AppRights) -> Response:
    command = _act(view, _without_pull(view, sha), "rerun", fields, rights)
    return see_other(f"{view.root}/commits/{sha}?command={command.id}")


@router.get("/commits/{sha}/bisect")
def confirm_bisection(view: Reader, sha: str, job: str = "") -> Response:
    return _confirm(view, _without_pull(view, sha), "bisect", job, sha)


@router.post("/commits/{sha}/bisect")
def bisect_on_commit(view: Reader, sha: str, fields: Fields, rights: AppRights) -> Response:
    command = _act(view, _without_pull(view, sha), "bisect", fields, rights)
    return see_other(f"{view.root}/commits/{sha}?command={command.id}")


@router.get("/activity")
def activity(view: Reader, page: Page = 1) -> Response:
    query = sa.select(Command).filter_by(repository_id=view.project.id).where(Command.accepted.is_not(None))
    query = query.order_by(Command.id.desc()).offset((page - 1) * COMMANDS_PER_PAGE).limit(COMMANDS_PER_PAGE + 1)
    with view.project.read() as session:
        found = list(session.scalars(query))
    paging = {"page": page, "has_more": len(found) > COMMANDS_PER_PAGE}
    return view.page("activity.html", commands=found[:COMMANDS_PER_PAGE], **paging)


def _without_pull(view: RepositoryView, sha: str) -> Subject:
    if (subject := find_commit(view.project, sha)).pull:
        raise HTTPException(404, f"This commit's buttons are on the page of pull request #{subject.pull.number}.")
    return subject


def _confirm(view: RepositoryView, subject: Subject, verb: Verb, job: str, commit: str) -> Response:
    assessment = assess(view.project, subject)
    chosen = _job(assessment, job)
    is_outdated = verb in ("rerun", "mark", *PROBE_VERBS) and (
        not assessment.subject.sha.startswith(commit) or (job != "" and chosen is None)
    )
    if verb == "mark" and not job:
        raise HTTPException(404, "Choose the job to override on the pull request's page.")
    offers = Offers(view, assessment.subject)
    return view.page(
        "action.html", assessment=assessment, verb=verb, job=chosen, is_outdated=is_outdated, offers=offers
    )


def _act(view: RepositoryView, subject: Subject, verb: Verb, fields: dict[str, str], rights: Rights) -> Command:
    project, is_writer = ready_to_act(view.project, view.visitor, rights)
    assessment = assess(project, subject)
    text, sha = f"{verb} {_argument(assessment, verb, fields)}".strip(), fields.get("commit", "")[:64]
    return give_command(project, assessment, text, Origin.DASHBOARD, view.visitor.login, is_writer, sha)


def _job(assessment: Assessment, job_id: str) -> FailedJob | None:
    return next((job for job in assessment.jobs if job_id in [str(e.id) for e in job.attempts.executions]), None)


def _argument(assessment: Assessment, verb: Verb, fields: dict[str, str]) -> str:
    if verb in ("mute", "unmute"):
        return "all" if fields.get("scope") == "all" else ""
    if verb == "refresh" or (verb != "mark" and not fields.get("job")):
        return "failed" if verb == "rerun" and fields.get("scope") == "failed" else ""
    if (job := _job(assessment, fields.get("job", ""))) is None:
        raise HTTPException(409, "That job is not among the failures of the newest commit.")
    if verb != "mark":
        return f'"{_full_name(job)}"'
    if fields["job"] != str(job.last_failure.id):
        raise HTTPException(409, "The job has failed again since. Look at the new failure first.")
    return _mark(assessment, job, fields.get("verdict", ""), " ".join(fields.get("reason", "").split()))


def _mark(assessment: Assessment, job: FailedJob, verdict: str, reason: str) -> str:
    """A PR names its own jobs, so a name could make the command read as another job's, or as another verdict."""
    if verdict not in ("legit", "flaky", "infra") or not 0 < len(reason) <= MAX_LENGTH:
        raise HTTPException(400, f"Choose legit, flaky or infra, and give a reason of up to {MAX_LENGTH} characters.")
    argument = f'"{_full_name(job)}" {verdict} {reason}'
    names = {name.casefold() for each in assessment.jobs for name in (each.name, _full_name(each))}
    reading = next((reading for reading in mark_readings(argument) if reading[0].casefold() in names), None)
    if reading != (_full_name(job), verdict, reason):
        raise HTTPException(409, "This job's name cannot be told from another's, so it cannot be overridden.")
    return argument


def _full_name(job: FailedJob) -> str:
    return f"{job.last_failure.run.workflow} / {job.name}"
