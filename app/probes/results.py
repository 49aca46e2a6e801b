"""Checks, masks and stores what a runner measured."""

import math
from collections.abc import Iterable
from dataclasses import asdict, replace
from io import BytesIO
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.same_failure import Symptom
from app.builds.stale_verdicts import mark_commit
from app.builds.tables import Execution
from app.integrations.providers.interface import State
from app.probes.leases import still_held
from app.probes.questions import RECENT
from app.probes.queueing import ProbeWork, move
from app.probes.tables import Probe, ProbeState, Runner
from classifiers.diagnosis import diagnose
from classifiers.masking import mask_text
from classifiers.models import LogError
from classifiers.reading import read_log
from classifiers.ruleset import rules_with
from gpu_probes.models import MAX_TEXT, InvalidValueError, Outcome, ProbeResult

MAX_DEPTH = 20
_WITH_OWN_FIELD = ("replay", "bisect", "stress", "sanitize")


def scrubbed(value: Any, depth: int = 0) -> Any:
    """A runner's JSON with its secrets masked, and without the numbers that JSON columns refuse."""
    if depth > MAX_DEPTH:
        raise InvalidValueError(f"nested more than {MAX_DEPTH} deep")
    if isinstance(value, dict):
        return {mask_text(name): scrubbed(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [scrubbed(item, depth + 1) for item in value]
    if isinstance(value, str):
        # A mask may be longer than its secret.
        return mask_text(value)[-max(MAX_TEXT, len(value)) :]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def record_result(project: Project, probe: Probe, result: ProbeResult) -> bool:
    """Return False if the lease is lost. A repeat changes nothing."""
    if result.probe != probe.name:
        raise InvalidValueError(f"the lease is for {probe.name}, not {result.probe[:80]!r}")
    if probe.state != ProbeState.RUNNING:
        return probe.state == ProbeState.DONE
    result = _credible(probe, result)
    symptoms = read_replay(project, result)
    with project.write() as session:
        if row := still_held(session, probe):
            row.answer, row.symptoms, row.finished_at = result.to_json(), symptoms, project.now()
            row.progress = None
            move(project, session, row, ProbeState.DONE)
            if result.culprit:
                project.schedule(session, ProbeWork.NAME_CULPRIT, result.culprit)
            if probe.name == "health" and result.outcome != Outcome.INCONCLUSIVE:
                _note_health(project, session, session.get_one(Runner, row.runner_id), result)
        return row is not None


def read_replay(project: Project, result: ProbeResult) -> dict[str, Any] | None:
    """For `Probe.symptoms`."""
    if result.bisect:
        outputs = {"head": result.bisect.output}
    elif replay := result.counts:
        outputs = {"head": replay.head.output, "base": replay.base.output}
    else:
        return None
    config = project.options.rules_config()
    return {
        side: list(map(asdict, project.services.processes.run(symptoms_in, output, config)))
        for side, output in outputs.items()
    }


def symptoms_in(output: str, rules_config: dict[str, Any]) -> tuple[Symptom, ...]:
    """Runs in a scanning process. As in a job's log, a generic finding identifies nothing."""
    try:
        findings = diagnose(read_log(BytesIO(output.encode())), rules_with(rules_config)).findings
    except LogError:
        return ()
    return tuple(Symptom.of(finding) for finding in findings if not finding.generic)


def _credible(probe: Probe, result: ProbeResult) -> ProbeResult:
    """The machine may have changed since it registered."""
    if result.outcome == Outcome.INCONCLUSIVE:
        return replace(result, replay=None)
    if not probe.need.is_met_by(result.environment):
        doubt = "The runner no longer has the CUDA release or the GPU that this needs"
    elif any((probe.name == name) != (getattr(result, name) is not None) for name in _WITH_OWN_FIELD):
        doubt = "The runner's result does not have the fields of this probe"
    else:
        return result
    return replace(result, outcome=Outcome.INCONCLUSIVE, summary=doubt, replay=None)


def mark_recent_failures(project: Project, session: Session, machines: Iterable[str]) -> None:
    recent = sa.select(Execution.head_sha).filter_by(repository_id=project.id, state=State.FAILED).distinct()
    on_machine = sa.func.lower(Execution.machine).in_([name.lower() for name in machines])
    for sha in session.scalars(recent.where(on_machine, Execution.completed_at >= project.now() - RECENT)).all():
        mark_commit(project, session, sha)


def _note_health(project: Project, session: Session, runner: Runner, result: ProbeResult) -> None:
    is_sick, now = result.outcome == Outcome.REPRODUCED, project.now()
    if is_sick and not runner.sick_since and (offer := runner.capabilities):
        # Those that asked for no probe of their own can share this one.
        mark_recent_failures(project, session, offer.ci_runners)
    runner.sick_since = (runner.sick_since or now) if is_sick else None
    project.schedule(session, ProbeWork.WATCH)
    project.schedule(session, ProbeWork.DRAIN)
