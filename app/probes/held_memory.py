"""Tells a process that was left on a GPU from one of a running job, and says which failures it explains."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.tables import Execution, Repository, Run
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


def may_be_the_changes_own(session: Session, probe: Probe, execution: Execution) -> bool:
    """A process that a change's job left behind makes the machine sick, but excuses no job of that change."""
    seconds = result.held_seconds if (result := probe.result) else None
    if seconds is None or probe.finished_at is None:
        return False
    held_since = probe.finished_at - timedelta(seconds=seconds)
    if held_since >= (execution.started_at or execution.created_at):
        return True
    here = sa.select(Execution).filter_by(repository_id=execution.repository_id, machine=execution.machine)
    last = session.scalar(here.where(Execution.started_at <= held_since).order_by(Execution.started_at.desc()).limit(1))
    return last is not None and _is_same_change(last.run, execution.run)


def _is_same_change(one: Run, other: Run) -> bool:
    """A run that names no branch may be of any."""
    if not (one.head_branch and other.head_branch):
        return True
    return one.head_sha == other.head_sha or (one.head_owner, one.head_branch) == (other.head_owner, other.head_branch)


def sickness_explains(finding: Finding, is_held: bool) -> bool:
    return finding.rule in _NO_ROOM if is_held else finding.rule != OUT_OF_MEMORY
