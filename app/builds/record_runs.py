"""Stores what CI reports. Reports may repeat and come in any order; the stored result is the same."""

import re
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.job_families import job_family
from app.builds.project import Project
from app.builds.stale_verdicts import mark_all, mark_commit, mark_related, mark_same_failures
from app.builds.tables import BaseCommit, Commit, Execution, Job, Run, Workflow
from app.core.tasks import Work
from app.integrations.providers.interface import JobReport, RunReport, State

_BASE_EVENTS = ("push", "schedule")
MERGE_QUEUE_BRANCH = re.compile(r"(?:refs/heads/)?gh-readonly-queue/(?P<base>.+)/pr-(?P<number>\d{1,9})-\w+")
_MESSAGE_LENGTH = 500


def commit_row(project: Project, session: Session, sha: str) -> Commit:
    known = _known(session)
    commit: Commit | None = known.get((Commit, sha)) or session.get(Commit, (project.id, sha))
    if commit is None:
        commit = Commit(repository_id=project.id, sha=sha, first_seen_at=project.now(), changed_at=project.now())
        session.add(commit)
    known[Commit, sha] = commit
    return commit


def touch_commit(project: Project, session: Session, sha: str) -> Commit:
    commit = commit_row(project, session, sha)
    commit.changed_at = project.now()
    return commit


def record_run(project: Project, session: Session, report: RunReport) -> bool:
    """Return whether anything was new."""
    stored = _find_run(project, session, report.provider, report.id)
    run = stored or _new_run(project, session, report, report.id)
    is_first_report = run.event is None
    if is_first_report:
        _describe_run(project, session, run, report, is_new=stored is None)
    progress = (report.attempt, report.state.is_final)
    known = (run.attempt, run.state.is_final)
    is_later = progress > known or (progress == known and not _is_before(report.updated_at, run.updated_at))
    if run.capabilities.reruns_by == "job" and report.attempt == run.attempt:
        # Starting a manual job takes up a finished run again, with no new attempt.
        is_later = is_later or not _is_before(report.updated_at, run.updated_at)
    changed = is_later and (report.attempt, report.state) != (run.attempt, run.state)
    if is_later:
        run.attempt, run.state, run.updated_at = report.attempt, report.state, report.updated_at
    if changed or is_first_report:
        touch_commit(project, session, run.head_sha)
    return changed or is_first_report


def record_runs(project: Project, session: Session, reports: list[RunReport]) -> set[str]:
    """Return the commits of which something was new."""
    query = sa.select(Run).filter_by(repository_id=project.id)
    query = query.where(Run.provider.in_({r.provider for r in reports}), Run.provider_id.in_([r.id for r in reports]))
    _known(session).update({(Run, run.provider, run.provider_id): run for run in session.scalars(query)})
    return {report.head_sha for report in reports if record_run(project, session, report)}


def load_rows(project: Project, session: Session, reports: list[JobReport]) -> None:
    """Look up what `record_job` needs for many reports at once, instead of with three queries for each."""
    known = _known(session)
    wanted = [report for report in reports if (Execution, report.provider, report.run_id, report.id) not in known]
    if not wanted:
        return
    known.update({(Execution, report.provider, report.run_id, report.id): None for report in wanted})
    providers, run_ids = {report.provider for report in wanted}, {report.run_id for report in wanted}
    runs = sa.select(Run).filter_by(repository_id=project.id).where(Run.provider.in_(providers))
    found = list(session.scalars(runs.where(Run.provider_id.in_(run_ids))))
    known.update({(Run, run.provider, run.provider_id): run for run in found})
    shas = {report.head_sha for report in wanted if (Commit, report.head_sha) not in known}
    commits = sa.select(Commit).filter_by(repository_id=project.id).where(Commit.sha.in_(shas))
    # A single one is looked up when it is needed.
    known.update({(Commit, commit.sha): commit for commit in session.scalars(commits)} if len(shas) > 1 else {})
    executions = sa.select(Execution).where(Execution.run_id.in_([run.id for run in found]))
    for e in session.scalars(executions.where(Execution.provider_id.in_({report.id for report in wanted}))):
        known[Execution, e.run.provider, e.run.provider_id, e.provider_id] = e
    names = {report.name for report in wanted if known[Execution, report.provider, report.run_id, report.id] is None}
    jobs = sa.select(Job).filter_by(repository_id=project.id).where(Job.provider.in_(providers), Job.name.in_(names))
    for job in session.scalars(jobs) if names else ():
        known[Job, job.provider, job.workflow, job.name] = job


def record_job(project: Project, session: Session, report: JobReport) -> Execution | None:
    """None if nothing was new."""
    load_rows(project, session, [report])
    run = _find_run(project, session, report.provider, report.run_id)
    run = run or _new_run(project, session, report, report.run_id)
    if report.attempt > run.attempt:
        run.attempt, run.state, run.updated_at = report.attempt, State.QUEUED, None
    key = (Execution, report.provider, report.run_id, report.id)
    execution: Execution | None = _known(session)[key]
    if execution is None:
        execution = _known(session)[key] = _new_execution(project, session, run, report)
    elif execution.state.is_final or not _moves_on(execution.state, report.state):
        return None
    execution.state, execution.machine, execution.url = report.state, report.machine, report.url
    execution.failed_steps, execution.skipped_steps = list(report.failed_steps), list(report.skipped_steps)
    execution.started_at, execution.notes_id, execution.may_fail = report.started_at, report.notes_id, report.may_fail
    execution.completed_at = (report.completed_at or project.now()) if report.state.is_final else None
    session.add(execution)
    touch_commit(project, session, run.head_sha)
    if execution.state == State.FAILED:
        session.flush()
        project.schedule(session, Work.DIAGNOSE, execution.subject)
    # That a job has started says no more than that it exists.
    if execution.state != State.RUNNING or execution.id is None:
        mark_related(project, session, execution)
    return execution


def record_listing(project: Project, session: Session, report: RunReport, jobs: list[JobReport]) -> bool:
    """Store a run with all of its jobs. Return whether anything was new."""
    news = [record_run(project, session, report)]
    load_rows(project, session, jobs)
    news += [record_job(project, session, job) is not None for job in jobs]
    run = _find_run(project, session, report.provider, report.id)
    if run and not run.is_listed:
        run.listed_stage = run.stage
        return True
    return any(news)


def _known(session: Session) -> dict[tuple[Any, ...], Any]:
    """Rows that this transaction has looked up. It holds the repository's lock, so no one else changes them."""
    known: dict[tuple[Any, ...], Any] = session.info.setdefault("builds", {})
    return known


def _moves_on(old: State, new: State) -> bool:
    return list(State).index(new) > list(State).index(old)


def _is_before(one: datetime | None, other: datetime | None) -> bool:
    return one is not None and other is not None and one < other


def _find_run(project: Project, session: Session, provider: str, run_id: str) -> Run | None:
    known, key = _known(session), (Run, provider, run_id)
    if known.get(key) is None:
        query = sa.select(Run).filter_by(repository_id=project.id, provider=provider, provider_id=run_id)
        known[key] = session.scalar(query)
    run: Run | None = known[key]
    return run


def _new_run(project: Project, session: Session, report: RunReport | JobReport, run_id: str) -> Run:
    run = Run(
        repository_id=project.id,
        provider=report.provider,
        provider_id=run_id,
        workflow=report.workflow,
        head_sha=report.head_sha,
        attempt=report.attempt,
        state=State.QUEUED,
        created_at=report.created_at or project.now(),
    )
    session.add(run)
    session.flush()
    return run


def _describe_run(project: Project, session: Session, run: Run, report: RunReport, is_new: bool) -> None:
    run.workflow, run.files, run.event, run.url = report.workflow, list(report.files), report.event, report.url
    run.head_branch, run.head_owner, run.pull_numbers = report.head_branch, report.head_owner, [*report.pull_numbers]
    run.created_at = report.created_at or run.created_at
    # Its jobs may have come first, when nothing showed whose they were.
    early = list(session.scalars(sa.select(Execution).filter_by(run_id=run.id))) if not is_new else []
    if _is_known_by_file(run):
        _move_executions(project, session, run, early, _label(project, session, run, report.has_own_name))
    if any(execution.state == State.FAILED for execution in early):
        run.has_context = False
        mark_commit(project, session, run.head_sha)
        mark_same_failures(project, session, run.head_sha)
    # A fork's branch may have any name, so the name alone proves nothing.
    if report.head_repository_id != project.id:
        return
    if report.event in _BASE_EVENTS and report.head_branch:
        run.base_branch = report.head_branch
        _record_base_commit(session, run, report.commit_message)
        # Any job may have tested it, and it may revert what excused one.
        mark_all(project, session)
    elif report.event == "merge_group" and (queue := MERGE_QUEUE_BRANCH.fullmatch(report.head_branch)):
        touch_commit(project, session, run.head_sha).queued_for = queue["base"]


def _record_base_commit(session: Session, run: Run, message: str) -> None:
    key = {"repository_id": run.repository_id, "branch": run.base_branch, "sha": run.head_sha}
    commit = session.get(BaseCommit, key)
    if commit is None:
        commit = BaseCommit(**key, arrived_at=run.created_at, first_run=run.provider_id, message="")
        session.add(commit)
    elif run.position < commit.position:
        commit.arrived_at, commit.first_run = run.created_at, run.provider_id
    commit.message = commit.message or message[:_MESSAGE_LENGTH]
    commit.has_nightly = bool(commit.has_nightly) or run.event == "schedule"


def _is_known_by_file(run: Run) -> bool:
    return run.capabilities.knows_workflows_by_file and bool(run.files)


def _label(project: Project, session: Session, run: Run, has_own_name: bool = False) -> str:
    known, key = _known(session), (Workflow, run.identity)
    workflow: Workflow | None = known.get(key) or session.get(Workflow, (project.id, run.identity))
    if workflow is None:
        taken = set(session.scalars(sa.select(Workflow.label).filter_by(repository_id=project.id)))
        names = (run.workflow, run.identity.rpartition("/")[2], run.identity, f"{run.identity} {run.provider_id}")
        label = next(name for name in names[has_own_name:] if name not in taken)
        workflow = Workflow(repository_id=project.id, path=run.identity, label=label)
        session.add(workflow)
        session.flush()
    known[key] = workflow
    return workflow.label


def _move_executions(project: Project, session: Session, run: Run, executions: list[Execution], label: str) -> None:
    """A job's event names no workflow file, so those that came before the run's were stored under its name."""
    early = [e for e in executions if e.job.workflow != label]
    left = {execution.job for execution in early}
    for execution in early:
        execution.job = _job(project, session, run.provider, label, execution.job.name, is_loaded=False)
    session.flush()
    for job in left:
        if session.scalar(sa.select(Execution.id).filter_by(job_id=job.id).limit(1)) is None:
            _known(session).pop((Job, job.provider, job.workflow, job.name), None)
            session.delete(job)
            session.flush()


def _job(project: Project, session: Session, provider: str, workflow: str, name: str, is_loaded: bool = True) -> Job:
    """`is_loaded`: `load_rows` has looked for it."""
    known, key = _known(session), (Job, provider, workflow, name)
    if key not in known:
        identity = {"repository_id": project.id, "provider": provider, "workflow": workflow, "name": name}
        stored = None if is_loaded else session.scalar(sa.select(Job).filter_by(**identity))
        known[key] = stored or Job(**identity, family=job_family(name))
    job: Job = known[key]
    return job


def _new_execution(project: Project, session: Session, run: Run, report: JobReport) -> Execution:
    workflow = _label(project, session, run) if _is_known_by_file(run) else report.workflow
    job = _job(project, session, run.provider, workflow, report.name)
    return Execution(
        repository_id=project.id,
        job=job,
        run=run,
        provider_id=report.id,
        attempt=report.attempt,
        head_sha=run.head_sha,
        labels=list(report.labels),
        tested_base_sha=report.tested_base_sha,
        created_at=report.created_at or project.now(),
    )
