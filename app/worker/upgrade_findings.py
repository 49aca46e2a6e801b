"""Brings findings that an earlier release stored up to today's signatures, with all that is keyed by them.

It asks nothing of GitHub or CI, and marks no commit, so nothing is posted or rerun because of it.
"""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds import unknown_findings
from app.builds.base_jobs import last_pass
from app.builds.download_log import stored_log
from app.builds.finding_tables import StoredDiagnosis, StoredFinding, StoredLog
from app.builds.project import Project
from app.builds.services import Services
from app.builds.tables import Execution, Job, Repository, Workflow
from app.core.errors import Postponed
from app.core.log_blocks import PackedLog, read_lines
from app.core.tasks import Task, Work
from app.flaky_tests.tasks import Environment, mark_environment
from app.probes.queries import hypotheses_of_executions
from app.probes.results import read_replay
from app.probes.tables import Hypothesis, Probe
from app.worker.diagnose import diagnose_stored, led_by_notes, store_diagnosis
from classifiers.models import Diagnosis, Finding
from classifiers.signatures import VERSION

# One task's share, so that a stop loses little and the repository's other work has its turn.
BATCH = 25

_IS_OUTDATED = sa.func.coalesce(StoredDiagnosis.signature_version, 0) < VERSION
_WITH_LOGS = sa.select(Execution).join(StoredDiagnosis).join(StoredLog).where(_IS_OUTDATED)

log = logging.getLogger(__name__)


def start_upgrade(services: Services) -> None:
    with services.database.read() as session:
        ids = list(session.scalars(_WITH_LOGS.with_only_columns(Execution.repository_id).distinct()))
    with services.database.write() as session:
        for repository_id in ids:
            services.queue.schedule(session, Task(Work.UPGRADE_FINDINGS, repository_id))
        for repository_id in session.scalars(sa.select(Repository.id).filter_by(is_gone=False)).all():
            services.queue.schedule(session, Task(Work.JUDGE_AFTER_UPGRADE, repository_id))
        for workflow in session.scalars(sa.select(Workflow).filter_by(was_merged=True)).all():
            project = Project(services, session.get_one(Repository, workflow.repository_id))
            families = sa.select(Job.family).filter_by(repository_id=project.id, workflow=workflow.label).distinct()
            for family in session.scalars(families).all():
                mark_environment(project, session, Environment(workflow.label, family))
            workflow.was_merged = False


def upgrade_newest(project: Project, _subject: str) -> None:
    newest = _WITH_LOGS.where(Execution.repository_id == project.id).order_by(Execution.completed_at.desc())
    if _upgrade_all(project, newest.limit(BATCH)) == BATCH:
        project.schedule_alone(Work.UPGRADE_FINDINGS)


def upgrade_now(project: Project, executions: Iterable[Execution]) -> None:
    """For those that a verdict is about to rest on."""
    if ids := [execution.id for execution in executions]:
        _upgrade_all(project, _WITH_LOGS.where(Execution.id.in_(ids)))


def _upgrade_all(project: Project, query: sa.Select[Execution]) -> int:
    with project.read() as session:
        executions = list(session.scalars(query))
    for execution in executions:
        _upgrade(project, execution)
    return len(executions)


def _upgrade(project: Project, execution: Execution) -> None:
    with project.read() as session:
        rows = sa.select(StoredFinding).filter_by(execution_id=execution.id).order_by(StoredFinding.rank)
        old = [row.finding for row in session.scalars(rows)]
        probes = {h.probe for h in hypotheses_of_executions(project, session, [execution.id]) if h.probe}
    diagnosis = reread(project, execution, old)
    replays: dict[int, Any] = {p.id: read_replay(project, p.result) for p in probes if p.result and p.result.replay}
    with project.write() as session:
        stored = session.scalar(sa.select(StoredDiagnosis).filter_by(execution_id=execution.id).where(_IS_OUTDATED))
        if stored is None:
            # Another task came first.
            return
        stored.signature_version = VERSION
        if diagnosis:
            store_diagnosis(project, session, execution, stored, diagnosis)
            _carry_hypotheses(project, session, execution, old, diagnosis.findings)
            for probe_id, symptoms in replays.items():
                session.execute(sa.update(Probe).filter_by(id=probe_id).values(symptoms=symptoms))


def _carry_hypotheses(
    project: Project, session: Session, execution: Execution, old: list[Finding], new: tuple[Finding, ...]
) -> None:
    """One that has no heir stays as it is, and so belongs to no finding."""
    by_signature = {finding.signature: finding for finding in old}
    for hypothesis in hypotheses_of_executions(project, session, [execution.id]):
        was = by_signature.get(hypothesis.signature)
        heirs = _heirs(was, hypothesis.probe_name, new) if was else set()
        columns = {column.key: getattr(hypothesis, column.key) for column in Hypothesis.__table__.columns}
        if heirs:
            session.delete(hypothesis)
            session.flush()
        for signature in heirs:
            if session.get(Hypothesis, (execution.id, signature, hypothesis.probe_name)) is None:
                session.add(Hypothesis(**columns | {"signature": signature}))


def _heirs(was: Finding, probe_name: str, new: tuple[Finding, ...]) -> set[str]:
    """A replay's output is compared with each finding anyway. Any other probe speaks for one failure only."""
    if probe_name == "replay":
        return {finding.signature for finding in new if was.test in finding.tests}
    asking = [f for f in new if f.probe == was.probe and (was.test in f.tests if was.test else not f.test)]
    heirs = {f.signature for f in asking if f.line == was.line} or {f.signature for f in asking if f.facts == was.facts}
    return heirs if len(heirs) == 1 else set()


def reread(project: Project, execution: Execution, old: list[Finding]) -> Diagnosis | None:
    """None if its log is gone or cannot be diagnosed. A store that is down raises, so that the task is tried again."""
    if (packed := _if_kept(project, stored_log(project, execution))) is None:
        return None
    baseline = _if_kept(project, last_pass(project, execution)[1])
    try:
        diagnosis = diagnose_stored(project, packed, baseline)
        if notes := _notes(project, packed, old):
            diagnosis = led_by_notes(project, diagnosis, notes, packed)
    except Postponed:
        raise
    except Exception:
        log.exception("Could not read the log of %s again", execution.url)
        return None
    # What CI said beside the log cannot be asked for again.
    return replace(diagnosis, findings=(*diagnosis.findings, *filter(unknown_findings.is_beside_the_log, old)))


def _if_kept(project: Project, packed: PackedLog | None) -> PackedLog | None:
    if packed is None or not packed.lines:
        return None
    try:
        project.services.logs.get_range(packed.key, 0, 1)
    except FileNotFoundError:
        return None
    return packed


def _notes(project: Project, packed: PackedLog, old: list[Finding]) -> bytes:
    """The end of the log, from the first finding that was read as a note. Only those have an excerpt of one line."""
    told = [f.line for f in old if f.rule and f.excerpt.first_line == f.excerpt.last_line == f.line]
    lines = read_lines(project.services.logs, packed, min(told), packed.lines) if told else []
    return b"".join(line + b"\n" for line in lines)
