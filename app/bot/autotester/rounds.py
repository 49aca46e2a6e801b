"""Begins and abandons rounds, and stores each as a run, so that its builds are triaged like any job."""

import hashlib
import json

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.bot.autotester.parameters import parameters_for
from app.bot.autotester.tables import Build, BuildState, Cause, Inspection, Round
from app.builds.options import CONFIG_PATH
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.record_runs import record_listing
from app.builds.tables import PENDING, Execution, Rerun, RerunState, Run
from app.core.tasks import Work
from app.integrations.providers.interface import JobReport, RunReport, State
from app.integrations.providers.jenkins.provider import REST_OF_THE_BUILD, AutoTester

WORKFLOW = "AutoTester"
_STATES = {
    BuildState.RUNNING: State.RUNNING,
    BuildState.PASSED: State.PASSED,
    BuildState.FAILED: State.FAILED,
    BuildState.NEVER_STARTED: State.FAILED,
    BuildState.STOPPED: State.CANCELLED,
}


def rounds_of(project: Project, session: Session, number: int) -> list[Round]:
    """Oldest first."""
    query = sa.select(Round).filter_by(repository_id=project.id, pull_number=number)
    return list(session.scalars(query.order_by(Round.number)))


def wanted_reruns(project: Project, session: Session, sha: str) -> list[Rerun]:
    query = sa.select(Rerun).join(Rerun.execution).join(Execution.run).where(Rerun.state.in_(PENDING))
    return list(session.scalars(query.where(*_own_runs(project, sha))))


def begin_round(project: Project, pull: Pull, cause: Cause, vouched_by: str) -> None:
    options, web_url = project.options, project.services.settings.github_web_url
    # A pull request's own `base.sha` lags behind the branch.
    tip = project.api.compare(pull.base_branch, pull.base_branch).merge_base_commit.sha
    with project.write() as session:
        new = Round(
            repository_id=project.id,
            pull_number=pull.number,
            number=len(rounds_of(project, session, pull.number)) + 1,
            sha=pull.head_sha,
            target_branch=pull.base_branch,
            target_sha=tip if "target_sha" in options.autotester.placeholders else None,
            parameters=parameters_for(options, pull, tip, project.repository.full_name, web_url),
            cause=cause,
            vouched_by=vouched_by,
            began_at=project.now(),
            builds=[Build(job=job, state=BuildState.NEW) for job in options.autotester.jobs],
        )
        session.add(new)
        session.get_one(Inspection, (project.id, pull.number)).retest_sha = None
        for rerun in wanted_reruns(project, session, new.sha):
            rerun.state = RerunState.STARTED
        release_place(project, session, new.sha)
        session.flush()
        record_round(project, session, new)


def abandon(round_: Round) -> None:
    round_.is_abandoned = True
    stop_builds(round_)


def stop_builds(round_: Round) -> None:
    for build in round_.builds:
        if not build.state.is_final:
            build.stop_as = build.stop_as or BuildState.STOPPED


def hold_place(project: Project, session: Session, pull: Pull) -> None:
    """Until the first round, an empty run keeps the commit from counting as finished."""
    if not session.scalar(sa.select(Run.id).where(*_own_runs(project, pull.head_sha)).limit(1)):
        record_listing(project, session, _run(f"awaited/{pull.head_sha}", pull.head_sha, 1, State.WAITING, pull), [])


def release_place(project: Project, session: Session, sha: str) -> None:
    if session.scalars(
        sa.delete(Run).where(*_own_runs(project, sha), Run.state == State.WAITING).returning(Run.id)
    ).all():
        project.schedule(session, Work.FETCH_CONTEXT, sha)


def record_round(project: Project, session: Session, round_: Round) -> None:
    states = {_STATES.get(build.state, State.RUNNING) for build in round_.builds}
    state = next(state for state in (State.RUNNING, State.FAILED, State.CANCELLED, State.PASSED) if state in states)
    pull = session.get_one(Pull, (project.id, round_.pull_number))
    run = _run(_run_id(round_), round_.sha, round_.number, state, pull)
    for build in round_.builds:
        queued = sa.update(Execution).filter_by(
            repository_id=project.id, head_sha=round_.sha, provider_id=build.queued_id
        )
        session.execute(queued.values(provider_id=build.execution_id))
    record_listing(project, session, run, [_job(project, run, round_, build) for build in round_.builds])
    project.schedule(session, Work.FETCH_CONTEXT, round_.sha)


def _own_runs(project: Project, sha: str) -> list[sa.ColumnElement[bool]]:
    return [Run.repository_id == project.id, Run.provider == AutoTester.name, Run.head_sha == sha]


def _run_id(round_: Round) -> str:
    """Rounds are attempts of one run only if the jobs were given the same commits, the target's included."""
    same = hashlib.sha256(json.dumps(round_.parameters, sort_keys=True).encode()).hexdigest()[:16]
    return f"{round_.pull_number}/{round_.sha}/{same if round_.target_sha else round_.number}"


def _run(run_id: str, sha: str, attempt: int, state: State, pull: Pull) -> RunReport:
    return RunReport(
        provider=AutoTester.name,
        id=run_id,
        workflow=WORKFLOW,
        attempt=attempt,
        state=state,
        event="pull_request",
        head_sha=sha,
        head_branch=pull.head_branch,
        head_repository_id=None,
        head_owner=pull.head_owner,
        url=pull.url,
        created_at=None,
        updated_at=None,
        files=(CONFIG_PATH,),
        pull_numbers=(pull.number,),
    )


def _job(project: Project, run: RunReport, round_: Round, build: Build) -> JobReport:
    state = _STATES.get(build.state, State.QUEUED)
    return JobReport(
        provider=AutoTester.name,
        id=build.execution_id,
        run_id=run.id,
        attempt=run.attempt,
        workflow=WORKFLOW,
        name=build.job,
        head_sha=round_.sha,
        state=state,
        url=project.connect(AutoTester).page(build.job, build.number),
        machine=build.machine,
        skipped_steps=REST_OF_THE_BUILD if state == State.FAILED else (),
        notes_id=_note(round_, build),
        created_at=round_.began_at,
        started_at=build.started_at,
        completed_at=build.ended_at,
        tested_base_sha=round_.target_sha,
    )


def _note(round_: Round, build: Build) -> str:
    """What stands in for the log of a build that has none. The first wording is the rule `jenkins/start-timeout`'s."""
    if build.state == BuildState.NEVER_STARTED:
        job, seconds = (
            "_".join(build.job.split()),
            ((build.ended_at or round_.began_at) - round_.began_at).total_seconds(),
        )
        return f"Timed out waiting for job {job} to start: Total Wait = {seconds:.0f}. {build.why}"
    return build.why if build.state == BuildState.FAILED else ""
