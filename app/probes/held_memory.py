"""Tells a process that was left on a GPU from one of a running job, and says which failures it explains."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.tables import Execution, Repository
from app.integrations.providers.interface import State
from app.probes.tables import Probe
from classifiers.models import Finding

# Code can use up a GPU too, so nothing but held memory makes this the machine's fault.
OUT_OF_MEMORY = "cuda/out-of-memory"
_NO_ROOM = {OUT_OF_MEMORY, "gpu/full", "gpu/full-at-start", "gpu/busy"}


def is_left_over(session: Session, repository_id: int, machines: Sequence[str], started_at: datetime) -> bool:
    """Whether a process has outlived a job on this machine, and is older than every job that runs there now."""
    here = sa.exists().where(sa.func.lower(Execution.machine).in_([name.lower() for name in machines]))
    outlived = here.where(
        Execution.repository_id == repository_id, Execution.state == State.FAILED, Execution.completed_at > started_at
    )
    # Another repository's job can only keep a machine from being called sick, so no evidence crosses over.
    owner = here.where(
        Execution.repository_id.in_(sa.select(Repository.id)),
        Execution.state == State.RUNNING,
        sa.func.coalesce(Execution.started_at, Execution.created_at) <= started_at,
    )
    return bool(session.scalar(sa.select(outlived)) and not session.scalar(sa.select(owner)))


def may_be_the_jobs_own(probe: Probe, execution: Execution) -> bool:
    """A process that a job left behind makes the machine sick, but is no excuse for that job."""
    seconds = result.held_seconds if (result := probe.result) else None
    if seconds is None or probe.finished_at is None:
        return False
    return probe.finished_at - timedelta(seconds=seconds) >= (execution.started_at or execution.created_at)


def sickness_explains(finding: Finding, is_held: bool) -> bool:
    return finding.rule in _NO_ROOM if is_held else finding.rule != OUT_OF_MEMORY
