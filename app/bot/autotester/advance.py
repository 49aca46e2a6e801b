"""The task that moves one PR on. It starts from what is stored, so it may run at any time and any number of times."""

from dataclasses import asdict, replace
from datetime import timedelta
from enum import StrEnum

from sqlalchemy.orm import Session

from app.bot.autotester.builds import drive
from app.bot.autotester.inspections import Outcome, after_failure, before_merge, before_test, is_tested
from app.bot.autotester.rounds import abandon, begin_round, hold_place, release_place, rounds_of, wanted_reruns
from app.bot.autotester.status import report_status
from app.bot.autotester.tables import Cause, Inspection, Phase, Round
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.pulls import fetch_pull
from app.builds.repositories import with_current_options
from app.core.errors import RemoteError
from app.core.tasks import Work
from app.integrations.github.merging import merge

# Jenkins sends no webhook for these builds. It is asked after a tenth of the round's age, within these bounds.
SOONEST_POLL, LATEST_POLL = timedelta(seconds=10), timedelta(minutes=2)
# A refused merge may be waiting for a check, whose end we may not hear of.
MERGE_AGAIN_AFTER, MERGE_AGAIN_FOR = timedelta(minutes=5), timedelta(days=1)


class AutoTesterWork(StrEnum):
    ADVANCE = "advance_autotester"  # a PR's number


def wake(project: Project, session: Session, pull: Pull) -> None:
    is_wanted = pull.is_open and is_tested(project, pull)
    if is_wanted:
        hold_place(project, session, pull)
    if is_wanted or session.get(Inspection, (project.id, pull.number)) is not None:
        _inspection(project, session, pull)
        project.schedule(session, AutoTesterWork.ADVANCE, pull.number)


def request_retest(project: Project, session: Session, pull: Pull) -> None:
    _inspection(project, session, pull).retest_sha = pull.head_sha
    wake(project, session, pull)


def advance(project: Project, number: str) -> None:
    project = with_current_options(project)
    if project.shadow:
        return
    with project.read() as session:
        pull = session.get_one(Pull, (project.id, int(number)))
    fault = _drive_rounds(project, pull)
    if _is_running(_rounds(project, pull)):
        outcome = Outcome(Phase.TESTING, fault or "")
    else:
        # What follows runs a stranger's code or merges it, so GitHub is asked how things stand.
        pull = fetch_pull(project, pull.number)
        outcome = _decide(project, pull)
    _store(project, pull, outcome)
    report_status(project, pull)


def _inspection(project: Project, session: Session, pull: Pull) -> Inspection:
    key = {"repository_id": project.id, "number": pull.number}
    session.add(inspection := session.get(Inspection, key) or Inspection(**key, sha=pull.head_sha, phase=Phase.OFF))
    return inspection


def _rounds(project: Project, pull: Pull) -> list[Round]:
    with project.read() as session:
        return rounds_of(project, session, pull.number)


def _is_running(rounds: list[Round]) -> bool:
    return bool(rounds) and not rounds[-1].is_over and not rounds[-1].is_abandoned


def _is_about(round_: Round, pull: Pull) -> bool:
    return (round_.sha, round_.target_branch) == (pull.head_sha, pull.base_branch)


def _drive_rounds(project: Project, pull: Pull) -> str | None:
    with project.write() as session:
        is_retest = _inspection(project, session, pull).retest_sha == pull.head_sha
        rounds = [round_ for round_ in rounds_of(project, session, pull.number) if not round_.is_over]
        for round_ in rounds:
            if is_retest or not (pull.is_open and _is_about(round_, pull) and is_tested(project, pull)):
                abandon(round_)
    fault, may_send = None, True
    for round_ in rounds:
        fault = drive(project, round_, may_send) or fault
        # Jenkins would fold a new request into an equal one that is queued and about to be cancelled.
        may_send &= not any(build.state.is_waiting for build in round_.builds)
    return fault


def _decide(project: Project, pull: Pull) -> Outcome:
    with project.read() as session:
        inspection, rounds = (
            session.get_one(Inspection, (project.id, pull.number)),
            rounds_of(project, session, pull.number),
        )
        is_retest = inspection.retest_sha == pull.head_sha or bool(wanted_reruns(project, session, pull.head_sha))
    if not pull.is_open:
        was_ours = inspection.phase in (Phase.MERGING, Phase.MERGED) and project.api.pull(pull.number).merged
        return Outcome(Phase.MERGED, approver=inspection.approver) if was_ours else Outcome(Phase.CLOSED)
    if not is_tested(project, pull):
        return Outcome(Phase.OFF)
    if is_retest or not (rounds and _counts(project, rounds[-1], pull)):
        return _test(project, pull, Cause.RETEST if is_retest else Cause.PUSH)
    if rounds[-1].has_passed:
        outcome = before_merge(project, pull)
        return _merge(project, pull, outcome) if outcome.phase == Phase.MERGING else outcome
    outcome = after_failure(project, pull, rounds)
    return _test(project, pull, Cause.RETRY) if outcome.retry_at and outcome.retry_at <= project.now() else outcome


def _counts(project: Project, round_: Round, pull: Pull) -> bool:
    has_all_jobs = {build.job for build in round_.builds}.issuperset(project.options.autotester.jobs)
    return _is_about(round_, pull) and has_all_jobs and not round_.is_abandoned


def _test(project: Project, pull: Pull, cause: Cause) -> Outcome:
    outcome = before_test(project, pull)
    if outcome.approver is None:
        return outcome
    begin_round(project, pull, cause, outcome.approver)
    return Outcome(Phase.TESTING, _drive_rounds(project, pull) or "")


def _merge(project: Project, pull: Pull, outcome: Outcome) -> Outcome:
    """After an unclear answer the task runs again, and first looks whether the PR is still open."""
    with project.write() as session:
        inspection = _inspection(project, session, pull)
        inspection.sha, inspection.phase, inspection.approver = pull.head_sha, Phase.MERGING, outcome.approver
    # Branch protection may require it.
    report_status(project, pull)
    try:
        merge(project.api, pull.number, pull.head_sha, project.options.autotester.merge_method)
    except RemoteError as error:
        if not error.is_refusal:
            raise
        is_recent = project.now() - _rounds(project, pull)[-1].ended_at < MERGE_AGAIN_FOR
        with project.write() as session:
            _inspection(project, session, pull).phase = Phase.MERGE_HELD
            if is_recent:
                project.schedule(session, AutoTesterWork.ADVANCE, pull.number, MERGE_AGAIN_AFTER.total_seconds())
        return replace(outcome, phase=Phase.MERGE_HELD, note=f"{error}.")
    return replace(outcome, phase=Phase.MERGED)


def _store(project: Project, pull: Pull, outcome: Outcome) -> None:
    with project.write() as session:
        inspection, now = _inspection(project, session, pull), project.now()
        for name, value in {"sha": pull.head_sha, **asdict(outcome)}.items():
            setattr(inspection, name, value)
        if session.is_modified(inspection):
            project.schedule(session, Work.FETCH_CONTEXT, pull.head_sha)
        if outcome.phase in (Phase.OFF, Phase.CLOSED):
            release_place(project, session, pull.head_sha)
        open_rounds = [round_ for round_ in rounds_of(project, session, pull.number) if not round_.is_over]
        timers = [min(max((now - round_.began_at) / 10, SOONEST_POLL), LATEST_POLL) for round_ in open_rounds]
        timers += [outcome.retry_at - now] if outcome.retry_at else []
        if timers:
            project.schedule(session, AutoTesterWork.ADVANCE, pull.number, min(timers).total_seconds())
