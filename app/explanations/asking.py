"""Asks about a pull request's failures once its comment is out.

All repositories share one task, which asks one question a run. So a slow model takes one of the workers' slots at most.
"""

import logging
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from app.bot.comment import summary_of
from app.bot.tables import PullComment
from app.bot.write_pacing import digest
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.pulls import is_muted
from app.builds.repositories import open_project
from app.builds.services import Services
from app.builds.subjects import pull_subject
from app.core.errors import Postponed, RemoteError
from app.core.tasks import Task, Work
from app.explanations.answer import Dropped, check_answer
from app.explanations.endpoint import Endpoint
from app.explanations.question import MAX_QUESTIONS, Question, is_explainable, question_about
from app.explanations.showing import cause_of, is_switched_on
from app.explanations.tables import StoredExplanation
from app.integrations.github.limits import background_work
from app.triage.assessment import Failure
from app.triage.stored_verdicts import assess
from classifiers.models import RunnerUp

TASK = Task(Work.EXPLAIN, 0)

_WAITING = sa.select(StoredExplanation).filter_by(is_waiting=True).order_by(StoredExplanation.id).limit(1)

log = logging.getLogger(__name__)


def plan_explanations(project: Project, number: int) -> None:
    if not is_switched_on(project):
        return
    with project.read() as session:
        pull, comment = (session.get(Pull, (project.id, number)), session.get(PullComment, (project.id, number)))
    if not (pull and comment and comment.sha == pull.head_sha and comment.writes):
        return
    failures = _worth_explaining(project, pull)
    place = {"repository_id": project.id, "pull_number": number, "sha": pull.head_sha}
    with project.write() as session:
        planned = set(session.scalars(sa.select(StoredExplanation.cause).filter_by(**place)))
        for cause in [cause for cause in failures if cause not in planned][: MAX_QUESTIONS - len(planned)]:
            session.add(StoredExplanation(**place, cause=cause, execution_id=failures[cause][0].execution_id))
            project.services.queue.schedule(session, TASK)


def explain_next(services: Services) -> None:
    with services.database.write() as session:
        if (row := session.scalar(_WAITING)) is None:
            return
        # Whatever happens next, even a crash, it has had its turn.
        row.is_waiting = False
        services.queue.schedule(session, TASK)
    if (project := open_project(services, row.repository_id)) is None or not is_switched_on(project):
        return
    try:
        if question := _question(project, row):
            _explain(project, row, question)
    except (RemoteError, Dropped) as error:
        log.warning("No explanation for %s#%d: %s", project.repository.full_name, row.pull_number, error)
    with project.write() as session:
        # One edit for all of a commit's explanations, because each edit makes the next one wait longer.
        if not session.scalar(_WAITING.filter_by(repository_id=project.id, sha=row.sha)):
            project.schedule(session, Work.JUDGE, row.sha)


def asked_in_last_day(services: Services) -> tuple[int, int]:
    """How many requests were sent, and how many of them gave an explanation."""
    query = sa.select(sa.func.count(), sa.func.count(StoredExplanation.explanation))
    is_recent = StoredExplanation.asked_at > services.clock.now() - timedelta(days=1)
    with services.database.read() as session:
        asked, kept = session.execute(query.where(is_recent)).one()
    return asked, kept


def _worth_explaining(project: Project, pull: Pull) -> dict[str, tuple[Failure, tuple[RunnerUp, ...]]]:
    """By cause, in the comment's order. They are as the comment's readers see them, so a hidden log has no lines."""
    with project.read() as session:
        if not pull.is_open or project.shadow or is_muted(session, pull):
            return {}
    found: dict[str, tuple[Failure, tuple[RunnerUp, ...]]] = {}
    entries = summary_of(project, assess(project, pull_subject(pull))).entries
    # Every entry's first failure comes before any entry's second.
    pairs = [(entry, failure) for entry in entries for failure in entry.unexcused if is_explainable(failure.finding)]
    for entry, failure in sorted(pairs, key=lambda pair: pair[1] is not pair[0].lead):
        if not failure.ruling.verdict.excuses:
            found.setdefault(cause_of(failure), (failure, entry.jobs[0].runners_up if failure is entry.lead else ()))
    return found


def _question(project: Project, row: StoredExplanation) -> Question | None:
    """None if a push, an excuse or a person has made it needless while it waited."""
    with project.read() as session:
        pull = session.get(Pull, (project.id, row.pull_number))
    if not pull or pull.head_sha != row.sha or not (found := _worth_explaining(project, pull).get(row.cause)):
        return None
    failure, runners_up = found
    _update(project, row, execution_id=failure.execution_id)
    try:
        # By its SHA, as the pull request's own list of files may already be that of a newer push.
        with background_work(True):
            files = project.api.compare(pull.base_branch, row.sha).files
    except (RemoteError, Postponed) as error:
        log.info("Explaining %s without its diff: %s", row.sha, error)
        files = []
    return question_about(failure.finding, runners_up, {file.filename: file.patch for file in files})


def _explain(project: Project, row: StoredExplanation, question: Question) -> None:
    """An earlier reply serves only if its request was the same to the letter, so it tells nothing of another log."""
    settings = project.services.settings
    endpoint = Endpoint(settings)
    request = digest(endpoint.request(question))
    earlier = sa.select(StoredExplanation.reply).filter_by(repository_id=project.id, request=request)
    with project.read() as session:
        reply = session.scalar(earlier.where(StoredExplanation.reply.is_not(None)).limit(1))
    if reply is None:
        if asked_in_last_day(project.services)[0] >= settings.explain_per_day:
            raise RemoteError("CITRIAGE_EXPLAIN_PER_DAY is used up")
        _update(project, row, asked_at=project.now())
        reply = endpoint.ask(question)
        _update(project, row, request=request, reply=reply)
    _update(project, row, explanation=asdict(check_answer(question, reply, endpoint.model)))


def _update(project: Project, row: StoredExplanation, **values: Any) -> None:
    with project.write() as session:
        session.execute(sa.update(StoredExplanation).filter_by(id=row.id).values(values))
