"""Looks up how a job fared on the base branch."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.tables import BaseCommit, Execution, Job
from app.diagnoses.sameness import Symptom, is_same_error
from app.diagnoses.tables import StoredFinding
from app.history.jobs import Brief, base_executions, counterparts, families_for, read_briefs
from app.history.timeline import Timeline, timelines_of
from app.providers.interface import State
from app.pulls.subjects import Subject
from app.repositories.project import Project
from app.triage.base import BaseRecord, BaseResult, Outcome, read_base
from classifiers.models import Finding, Kind

# Shorter titles, like "Fix tests", are shared by unrelated changes.
_DISTINCT_TITLE = 25


@dataclass(frozen=True)
class _Loaded:
    by_family: dict[str, list[Brief]]
    by_error: dict[str | None, list[tuple[Brief, Symptom]]]


class BaseResults:
    """Loads each timeline once for all of a commit's failures."""

    def __init__(
        self,
        project: Project,
        session: Session,
        subject: Subject,
        failed: Iterable[Execution],
        errors: set[str],
        as_of: datetime | None,
    ) -> None:
        self._project, self._session, self._subject = project, session, subject
        self._families = {family for execution in failed for family in families_for(project, execution.job)}
        self._errors, self._as_of = errors, as_of
        self._timelines: dict[tuple[int, str | None], list[Timeline]] = {}
        self._executions: dict[tuple[str, str], _Loaded] = {}

    def record(self, execution: Execution, finding: Finding, symptom: Symptom) -> BaseRecord | None:
        """From the first branch down the stack on which the job has a result."""
        key = (execution.run_id, execution.tested_base_sha)
        if key not in self._timelines:
            self._timelines[key] = timelines_of(self._project, self._session, self._subject, execution)
        records = [self._read(timeline, execution, finding, symptom) for timeline in self._timelines[key]]
        return next((record for record in records if record.nearest), records[0] if records else None)

    def _read(self, timeline: Timeline, execution: Execution, finding: Finding, symptom: Symptom) -> BaseRecord:
        loaded = self._load(timeline)
        related = [e for family in families_for(self._project, execution.job) for e in loaded.by_family[family]]
        own = _by_commit(counterparts(self._project, execution, related))
        same: dict[str, dict[Brief, list[Symptom]]] = defaultdict(dict)
        for brief, other in loaded.by_error[symptom.error]:
            if is_same_error(symptom, other):
                same[brief.head_sha].setdefault(brief, []).append(other)
        results = [
            _result(commit, index < len(timeline.included), own[commit.sha], same[commit.sha])
            for index, commit in enumerate(timeline.included + timeline.later)
            if self._as_of is None or commit.arrived_at <= self._as_of
        ]
        if symptom.error is None:
            # Whether the base's error is another one, we cannot say.
            results = [
                result for result in results if result.outcome == Outcome.PASSED and result.sha == timeline.tested_sha
            ]
        can_flake = finding.kind not in (Kind.BUILD, Kind.LINT)
        record = read_base(
            timeline.branch, symptom, results, timeline.tested_sha, can_flake=can_flake, own_marks=self._own_marks()
        )
        # Another CI system's values are its log's text, which this job's readers may not be allowed to see.
        providers = {brief.job.provider for briefs in same.values() for brief in briefs}
        return record if providers <= {execution.job.provider} else replace(record, differing=None)

    def _own_marks(self) -> list[str]:
        pull = self._subject.pull
        if pull is None:
            return []
        title = [pull.title] if len(pull.title) >= _DISTINCT_TITLE else []
        return [f"(#{pull.number})", f"pull request #{pull.number} ", *title]

    def _load(self, timeline: Timeline) -> _Loaded:
        key = (timeline.branch, timeline.tested_sha)
        if key not in self._executions:
            matching = sa.select(StoredFinding.execution_id, StoredFinding.symptom).join(Execution)
            matching = matching.where(
                StoredFinding.repository_id == self._project.id,
                StoredFinding.error.in_(self._errors),
                Execution.head_sha.in_(timeline.shas),
            )
            symptoms_of: dict[int, list[Symptom]] = defaultdict(list)
            for execution_id, stored in self._session.execute(matching):
                symptoms_of[execution_id].append(Symptom.from_json(stored))
            relevant = Job.family.in_(self._families) | Execution.id.in_(list(symptoms_of))
            query = base_executions(self._project, timeline).where(relevant)
            if self._as_of:
                query = query.where(Execution.completed_at <= self._as_of)
            loaded = self._executions[key] = _Loaded(defaultdict(list), defaultdict(list))
            for brief in read_briefs(self._session, query.order_by(Job.name, Execution.provider_id)):
                loaded.by_family[brief.job.family].append(brief)
                for symptom in symptoms_of[brief.id]:
                    loaded.by_error[symptom.error].append((brief, symptom))
        return self._executions[key]


def _by_commit(executions: Iterable[Brief]) -> dict[str, list[Brief]]:
    grouped: dict[str, list[Brief]] = defaultdict(list)
    for execution in executions:
        grouped[execution.head_sha].append(execution)
    return grouped


def _result(commit: BaseCommit, included: bool, own: list[Brief], same: dict[Brief, list[Symptom]]) -> BaseResult:
    """`own` are the job's shards on this commit; `same` are all jobs there that have the failure's error."""
    passed = [execution for execution in own if execution.state == State.PASSED]
    passed_jobs = {execution.job_id for execution in passed}
    failed = [e for e in own if e.state == State.FAILED and e.job_id not in passed_jobs]
    outcome, shown = Outcome.NOT_RUN, list[Brief]()
    if matching := [execution for execution in own if execution in same]:
        lasting = [execution for execution in matching if not _passed_later(execution, passed)]
        outcome, shown = (Outcome.SAME, lasting) if lasting else (Outcome.FLIPPED, matching)
    elif failed:
        outcome, shown = Outcome.OTHER_ERROR, failed
    elif passed and all(execution.state.is_final for execution in own):
        outcome, shown = Outcome.PASSED, passed
    elif same and not passed:
        outcome, shown = Outcome.SAME, list(same)
    seen = tuple(symptom for execution in shown for symptom in same.get(execution, ()))
    return BaseResult(commit.sha, outcome, included, shown[0].url if shown else "", commit.message, seen)


def _passed_later(failure: Brief, passes: list[Brief]) -> bool:
    """A pass and then a failure may be a dependency's new release, which lasts."""
    return any(
        other.job_id == failure.job_id
        and (other.attempt > failure.attempt if other.run is failure.run else other.created_at > failure.created_at)
        for other in passes
    )
