"""What may be shown about a repository's runners and probes. Read-only, and never of another repository."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.tables import Execution
from app.probes.tables import OPEN, Grant, Hypothesis, Probe, ProbeState, Runner
from gpu_probes.models import BY_NAME, Environment


@dataclass(frozen=True)
class RunnerView:
    """A runner as one repository sees it: without the names of the others that it serves."""

    name: str
    is_online: bool
    seen_at: datetime | None
    sick_since: datetime | None
    # None, and no probes, until its agent first registers.
    environment: Environment | None
    probes: tuple[str, ...]
    ci_runners: tuple[str, ...]


def granted_runners(project: Project, session: Session) -> list[Runner]:
    query = sa.select(Runner).join(Grant).where(Grant.repository_id == project.id, Runner.revoked_at.is_(None))
    return list(session.scalars(query.order_by(Runner.name)))


def visible_runners(project: Project, session: Session) -> list[RunnerView]:
    return [_view(project, runner) for runner in granted_runners(project, session)]


def open_probes(project: Project, session: Session) -> list[Probe]:
    """The queue, oldest first, with those that are running."""
    query = sa.select(Probe).filter_by(repository_id=project.id).where(Probe.state.in_(OPEN))
    return list(session.scalars(query.order_by(Probe.id)))


def recent_results(project: Project, session: Session, limit: int = 20) -> list[Probe]:
    query = sa.select(Probe).filter_by(repository_id=project.id, state=ProbeState.DONE)
    return list(session.scalars(query.order_by(Probe.finished_at.desc(), Probe.id.desc()).limit(limit)))


def hypotheses_of_executions(project: Project, session: Session, execution_ids: list[int]) -> list[Hypothesis]:
    """Each has its `probe`, whose `result` is None until it is done, or else an `obstacle`."""
    query = sa.select(Hypothesis).filter_by(repository_id=project.id).where(Hypothesis.execution_id.in_(execution_ids))
    return list(session.scalars(query.order_by(Hypothesis.execution_id, Hypothesis.probe_name, Hypothesis.signature)))


def hypotheses_of_commit(project: Project, session: Session, sha: str) -> list[Hypothesis]:
    executions = sa.select(Execution.id).filter_by(repository_id=project.id, head_sha=sha)
    return hypotheses_of_executions(project, session, list(session.scalars(executions)))


def _view(project: Project, runner: Runner) -> RunnerView:
    state = runner.name, runner.is_online(project.now()), runner.seen_at, runner.sick_since
    if (offer := runner.capabilities) is None:
        return RunnerView(*state, None, (), ())
    may_replay = project.repository.full_name.lower() in map(str.lower, offer.replay_repositories)
    probes = tuple(probe for probe in offer.probes if may_replay or not (probe in BY_NAME and BY_NAME[probe].runs_code))
    return RunnerView(*state, offer.environment, probes, offer.ci_runners)
