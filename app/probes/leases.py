"""Hands a probe to one runner at a time, for as long as that runner keeps saying that it is alive."""

import logging
import secrets
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.approvals import vouching_writer
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.repositories import open_project, with_current_options
from app.builds.services import Services
from app.core.errors import Postponed, RemoteError
from app.probes.held_memory import is_left_over
from app.probes.questions import health_question
from app.probes.queueing import WATCH_SECONDS, ProbeWork, enqueue, may_take, move
from app.probes.tables import OPEN, UNCLAIMED, Grant, Hypothesis, Probe, ProbeState, Runner
from gpu_probes.models import Outcome, ProbeResult, Progress

LEASE = timedelta(seconds=60)
RECHECK_SICK_AFTER = timedelta(minutes=10)

log = logging.getLogger(__name__)


def lease_probe(services: Services, runner: Runner) -> Probe | None:
    if runner.sick_since:
        _recheck(services, runner)
    return _lease_one(services, runner, _candidates(services, runner))


def lease_for_held_memory(services: Services, runner: Runner, seconds: int) -> Probe | None:
    """A `health` probe, unless the processes that have filled a GPU for this long may be a running job's."""
    machines = offer.ci_runners if (offer := runner.capabilities) else ()
    started_at = services.clock.now() - timedelta(seconds=seconds)
    waiting = [probe for probe in _candidates(services, runner) if probe.name == "health"]
    with services.database.read() as session:
        due = [probe for probe in waiting if is_left_over(session, probe.repository_id, machines, started_at)]
    return _lease_one(services, runner, due)


def _lease_one(services: Services, runner: Runner, candidates: list[Probe]) -> Probe | None:
    for probe in candidates:
        project = open_project(services, probe.repository_id)
        if project is None or (probe.request.repository and not _may_use_repository(project, probe)):
            continue
        with project.write() as session:
            if (row := session.get_one(Probe, probe.id)).state in UNCLAIMED:
                return _claim(project, session, row, runner)
    return None


def find_lease(services: Services, runner: Runner, lease: str) -> tuple[Project, Probe] | None:
    """The probe that this runner was last given under this lease, whatever has become of it."""
    with services.database.read() as session:
        probe = session.scalar(sa.select(Probe).filter_by(lease=lease, runner_id=runner.id))
    project = open_project(services, probe.repository_id) if probe else None
    return (project, probe) if project and probe else None


def still_held(session: Session, probe: Probe) -> Probe | None:
    """A lease whose time is up holds until it has been taken back, so a service that was down loses no work."""
    row = session.get_one(Probe, probe.id)
    return row if row.state == ProbeState.RUNNING and row.lease == probe.lease else None


def renew(project: Project, probe: Probe, progress: Progress | None) -> bool:
    with project.write() as session:
        if row := still_held(session, probe):
            row.lease_ends_at = project.now() + LEASE
            row.progress = progress.to_json() if progress else row.progress
            session.get_one(Runner, row.runner_id).seen_at = project.now()
        return row is not None


def _candidates(services: Services, runner: Runner) -> list[Probe]:
    """Health first, because it goes stale. Those that run a repository's code last, because they take minutes."""
    granted = sa.select(Grant.repository_id).filter_by(runner_id=runner.id)
    query = sa.select(Probe).where(Probe.repository_id.in_(granted), Probe.state.in_(UNCLAIMED))
    with services.database.read() as session:
        probes = [probe for probe in session.scalars(query) if may_take(runner, probe)]
    return sorted(probes, key=lambda probe: (probe.name != "health", probe.request.kind.runs_code, probe.id))


def _claim(project: Project, session: Session, probe: Probe, runner: Runner) -> Probe:
    now = project.now()
    if probe.runner and probe.runner.revoked_at:
        probe.progress = None
    probe.runner_id, probe.lease, probe.tries = runner.id, secrets.token_hex(16), probe.tries + 1
    probe.started_at, probe.lease_ends_at = now, now + LEASE
    move(project, session, probe, ProbeState.RUNNING)
    project.schedule(session, ProbeWork.WATCH, seconds=WATCH_SECONDS)
    return probe


def _may_use_repository(project: Project, probe: Probe) -> bool:
    """Asked again at the last moment: while the probe waited, an approval may have been withdrawn."""
    try:
        project = with_current_options(project)
        is_on = project.options.probes.runs_tests_with(probe.name) or not probe.request.kind.runs_code
        is_wanted = is_on and not project.shadow
        is_trusted = _is_on_default_branch if probe.name == "bisect" else _is_vouched
        if is_wanted and is_trusted(project, probe):
            return True
    except (RemoteError, Postponed) as error:
        log.warning("Holding %s for %s: %s", probe.name, project.repository.full_name, error)
        return False
    with project.write() as session:
        if (row := session.get_one(Probe, probe.id)).state not in UNCLAIMED:
            return False
        if is_wanted and probe.name == "bisect":
            cause = f"Commit {probe.params['head'][:7]} is no longer on the default branch, which was force-pushed"
            row.answer, row.finished_at = ProbeResult("bisect", Outcome.INCONCLUSIVE, cause).to_json(), project.now()
            move(project, session, row, ProbeState.DONE)
        else:
            move(project, session, row, ProbeState.DROPPED)
            session.execute(sa.update(Hypothesis).filter_by(probe_id=row.id).values(probe_id=None))
    return False


def _is_vouched(project: Project, probe: Probe) -> bool:
    with project.read() as session:
        pull = session.get(Pull, (project.id, probe.pull_number))
    if pull is None or not pull.is_open or pull.head_sha != probe.params["head"]:
        return False
    return vouching_writer(project, pull, pull.head_sha) is not None


def _is_on_default_branch(project: Project, probe: Probe) -> bool:
    """A bisection runs only its head and that commit's ancestors, so all of its code has then been merged."""
    head: str = probe.params["head"]
    try:
        return project.api.compare(project.repository.default_branch, head).merge_base_commit.sha == head
    except RemoteError as error:
        if error.status == 404:
            return False
        raise


def _recheck(services: Services, runner: Runner) -> None:
    """No job may ever fail on a sick machine again, so its way back must not depend on one."""
    question = health_question(runner.id)
    granted = sa.select(Grant.repository_id).filter_by(runner_id=runner.id)
    query = sa.select(Probe).where(Probe.repository_id.in_(granted), Probe.key == question.key)
    with services.database.read() as session:
        last = session.scalar(query.order_by(Probe.id.desc()).limit(1))
    if last and last.state not in OPEN:
        # An agent asks for any work only when its GPUs are idle, so whoever held their memory has let go.
        was_held = last.result is not None and last.result.held_seconds is not None
        is_due = was_held or services.clock.now() - (last.finished_at or last.created_at) >= RECHECK_SICK_AFTER
        if is_due and (project := open_project(services, last.repository_id)):
            with project.write() as session:
                enqueue(project, session, question)
