"""Verdicts as JSON."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path

from app.bot.comment import summary_of
from app.bot.tables import Origin
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.subjects import Subject, main_subject, pull_subject, subjects_at
from app.triage.decide import is_distrusted
from app.triage.rule_records import flaky_rules, rule_record
from app.triage.stored_verdicts import assess, verdict_history
from app.web.api.access import IsWriter, ReadableProject, require_admin
from app.web.api.commands import give_command
from app.web.api.schemas import CommitOut, RerunIn, RerunOut, RuleOut
from app.web.api.visitors import TOKEN_HOLDER

ERRORS: dict[int | str, dict[str, Any]] = {
    401: {"description": "The token is wrong"},
    404: {"description": "Not known, or private and asked for without the token"},
}
router = APIRouter(prefix="/api/v1/repos/{owner}/{repo}", tags=["verdicts"], responses=ERRORS)
Number = Annotated[int, Path(ge=1, lt=2**63)]


@router.get("/pulls/{number}", summary="The verdicts on a pull request's head commit")
def get_pull(project: ReadableProject, is_writer: IsWriter, number: Number) -> CommitOut:
    return _describe(project, head_subject(project, number), is_writer)


@router.get("/commits/{sha}", summary="The verdicts on a commit of a branch, a nightly run or a merge queue")
def get_commit(project: ReadableProject, is_writer: IsWriter, sha: str) -> CommitOut:
    return _describe(project, commit_subject(project, sha), is_writer)


@router.get("/rules", summary="How often reruns bore out each rule's flaky verdict")
def get_rules(project: ReadableProject) -> list[RuleOut]:
    with project.read() as session:
        records = {
            rule: rule_record(project, session, rule, project.now(), None) for rule in flaky_rules(project, session)
        }
    return [
        RuleOut(rule=rule, **vars(record), excuses=not is_distrusted(record.borne_out, record.refuted))
        for rule, record in records.items()
    ]


@router.post(
    "/pulls/{number}/reruns",
    status_code=202,
    summary="Rerun a pull request's jobs",
    dependencies=[Depends(require_admin)],
    responses={409: {"description": "Refused; the message says why"}},
)
def rerun(project: ReadableProject, number: Number, body: RerunIn | None = None) -> RerunOut:
    subject = head_subject(project, number)
    text = f"rerun {(body or RerunIn()).jobs}"
    command = give_command(project, assess(project, subject), text, Origin.API, TOKEN_HOLDER, is_writer=True)
    if not command.accepted:
        raise HTTPException(409, command.note)
    return RerunOut(queued=[job.name for job in assess(project, subject).jobs if job.is_being_rerun])


def head_subject(project: Project, number: int) -> Subject:
    with project.read() as session:
        pull = session.get(Pull, (project.id, number))
    if pull is None:
        raise HTTPException(404, "No event about this pull request has arrived yet.")
    return pull_subject(pull)


def commit_subject(project: Project, sha: str) -> Subject:
    with project.read() as session:
        subject = main_subject(subjects_at(project, session, sha))
    if subject is None:
        raise HTTPException(404, "No such commit is known. Give its full SHA.")
    return subject


def _describe(project: Project, subject: Subject, is_writer: bool) -> CommitOut:
    assessment = assess(project, subject)
    with project.read() as session:
        history = verdict_history(project, session, subject)
    return CommitOut.of(assessment, summary_of(project, assessment, is_writer), history)
