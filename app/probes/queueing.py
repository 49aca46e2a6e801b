"""Routes probes to runners, and keeps each one's state true as runners come and go."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from enum import StrEnum

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.stale_verdicts import mark_commit, mark_same_failures
from app.core.tasks import Work
from app.probes.needs import Need
from app.probes.queries import granted_runners, open_probes
from app.probes.questions import Question
from app.probes.tables import Hypothesis, Probe, ProbeState, Runner
from gpu_probes.models import ProbeRequest

# How long a verdict says "checking" for a probe that no runner has taken.
PATIENCE = timedelta(minutes=30)
# How long a probe may wait, and how long it may then run.
LIFETIME = timedelta(hours=6)
# A probe that has lost this many leases may be what kills its runners.
MAX_TRIES = 3
WATCH_SECONDS = 30


class ProbeWork(StrEnum):
    WATCH = "watch_probes"  # Its subject is nothing.
    DRAIN = "drain_machines"  # Its subject is nothing.
    NAME_CULPRIT = "name_culprit"  # The culprit's SHA.


def fits(runner: Runner, request: ProbeRequest, need: Need) -> bool:
    offer = runner.capabilities
    if offer is None or need.runner_id not in (None, runner.id):
        return False
    return offer.offers(request) and need.is_met_by(offer.environment)


def may_take(runner: Runner, probe: Probe) -> bool:
    return (runner.sick_since is None or probe.name == "health") and fits(runner, probe.request, probe.need)


def enqueue(project: Project, session: Session, question: Question, pull_number: int | None = None) -> Probe:
    probe = Probe(
        repository_id=project.id,
        key=question.key,
        name=question.request.probe,
        params=question.request.params,
        needs=asdict(question.need),
        pull_number=pull_number,
        created_at=project.now(),
    )
    probe.state = _while_unclaimed(probe, granted_runners(project, session), project.now())
    session.add(probe)
    session.flush()
    if probe.name == "bisect":
        mark_dependents(project, session, probe)
    project.schedule(session, ProbeWork.WATCH, seconds=WATCH_SECONDS)
    return probe


def move(project: Project, session: Session, probe: Probe, state: ProbeState) -> None:
    """Change its state, and have the verdicts that depend on it derived again."""
    if state != probe.state:
        probe.state = state
        mark_dependents(project, session, probe)


def mark_dependents(project: Project, session: Session, probe: Probe) -> None:
    for sha in session.scalars(sa.select(Hypothesis.sha).filter_by(probe_id=probe.id).distinct()).all():
        mark_commit(project, session, sha)
    if probe.name == "stress":
        # That of a changed test has no failure to mark.
        project.schedule(session, Work.JUDGE, probe.params["head"])
    if probe.name == "bisect":
        # It speaks for every commit that has the breakage, whichever of them asked.
        mark_commit(project, session, probe.params["head"])
        mark_same_failures(project, session, probe.params["head"])


def watch_probes(project: Project, _subject: str) -> None:
    """Takes back the leases of silent runners, and lets no verdict wait for a runner that is not coming."""
    with project.write() as session:
        runners, now = granted_runners(project, session), project.now()
        probes = open_probes(project, session)
        for probe in probes:
            move(project, session, probe, _current_state(probe, runners, now))
        timers = [(p.created_at + LIFETIME - now).total_seconds() for p in probes if p.state == ProbeState.PARKED]
        if any(probe.state in (ProbeState.QUEUED, ProbeState.RUNNING) for probe in probes):
            timers.append(WATCH_SECONDS)
        if timers:
            project.schedule(session, ProbeWork.WATCH, seconds=min(timers))


def _current_state(probe: Probe, runners: Sequence[Runner], now: datetime) -> ProbeState:
    if probe.state == ProbeState.RUNNING and probe.started_at and probe.lease_ends_at:
        if now < min(probe.lease_ends_at, probe.started_at + LIFETIME):
            return ProbeState.RUNNING
        if probe.tries >= MAX_TRIES:
            return ProbeState.DROPPED
    return _while_unclaimed(probe, runners, now)


def _while_unclaimed(probe: Probe, runners: Sequence[Runner], now: datetime) -> ProbeState:
    age = now - probe.created_at
    if age >= LIFETIME:
        return ProbeState.DROPPED
    is_expected = age < PATIENCE and any(runner.is_online(now) and may_take(runner, probe) for runner in runners)
    return ProbeState.QUEUED if is_expected else ProbeState.PARKED
