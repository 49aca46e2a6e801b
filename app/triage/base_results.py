"""Looks up how a job fared on the base branch."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.base_jobs import Brief, base_executions, counterparts, families_for, read_briefs
from app.builds.base_timeline import Timeline, timelines_of
from app.builds.finding_tables import StoredFinding
from app.builds.project import Project
from app.builds.same_failure import Symptom, is_same_error
from app.builds.subjects import Subject
from app.builds.tables import BaseCommit, Execution, Job
from app.integrations.providers.interface import State
from app.triage.base_story import BaseRecord, BaseResult, Outcome, doubtful_spans, read_base
from app.triage.shards import Shards
from classifiers.models import Finding, Kind, Verdict

_PULL_NUMBER = re.compile(r"(?:\(|pull request )#(\d{1,9})\b")


@dataclass(frozen=True)
class _Loaded:
    by_family: dict[str, list[Brief]]
    by_error: dict[str | None, list[tuple[Brief, Symptom]]]
    # The failed executions that only the network or the machine stopped, and that say nothing about the code.
    cut_off: set[int]


@dataclass(frozen=True)
class Doubts:
    """The base's commits, and the times, at which it had this very change or one that was since reverted."""

    shas: set[str]
    periods: list[tuple[datetime, datetime | None]]
    # The PRs that brought those changes.
    pulls: set[int]

    def cover(self, time: datetime) -> bool:
        return any(start <= time and (end is None or time <= end) for start, end in self.periods)


class BaseResults:
    """Loads each timeline once for all of a commit's failures."""

    def __init__(
        self,
        project: Project,
        session: Session,
        subject: Subject,
        failed: Iterable[Execution],
        errors: set[str],
        own_marks: list[str],
        as_of: datetime | None,
    ) -> None:
        self._project, self._session, self._subject = project, session, subject
        self._families = {family for execution in failed for family in families_for(project, execution.job)}
        self._errors, self._own_marks, self._as_of = errors, own_marks, as_of
        self._timelines: dict[tuple[int, str | None], list[Timeline]] = {}
        self._shards: dict[tuple[int, str], Shards] = {}
        self._executions: dict[tuple[str, str], _Loaded] = {}

    def record(self, execution: Execution, finding: Finding, symptom: Symptom) -> BaseRecord | None:
        """From the first branch down the stack on which the job has a result."""
        records = [self._read(timeline, execution, finding, symptom) for timeline in self._timelines_of(execution)]
        return next((record for record in records if record.nearest), records[0] if records else None)

    def has_read_shards(self, execution: Execution) -> bool:
        shards = self._shards.get((execution.run_id, execution.job.family))
        return shards is not None and shards.were_read

    def doubts(self, execution: Execution) -> Doubts:
        doubts = Doubts(set(), [], set())
        for commits in (timeline.included + timeline.later for timeline in self._timelines_of(execution)):
            for span in doubtful_spans([(commit.sha, commit.message) for commit in commits], self._own_marks):
                doubts.shas.update(commits[index].sha for index in span)
                end = commits[span.stop].arrived_at if span.stop < len(commits) else None
                doubts.periods.append((commits[span.start].arrived_at, end))
                doubts.pulls.update(map(int, _PULL_NUMBER.findall(commits[span.start].message.partition("\n")[0])))
        return doubts

    def _timelines_of(self, execution: Execution) -> list[Timeline]:
        key = (execution.run_id, execution.tested_base_sha)
        if key not in self._timelines:
            self._timelines[key] = timelines_of(self._project, self._session, self._subject, execution)
        return self._timelines[key]

    def _read(self, timeline: Timeline, execution: Execution, finding: Finding, symptom: Symptom) -> BaseRecord:
        loaded = self._load(timeline)
        related = [e for family in families_for(self._project, execution.job) for e in loaded.by_family[family]]
        related = counterparts(self._project, execution, related)
        same: dict[str, dict[Brief, list[Symptom]]] = defaultdict(dict)
        for brief, other in loaded.by_error[symptom.error]:
            if is_same_error(symptom, other):
                same[brief.head_sha].setdefault(brief, []).append(other)
        is_new_job = all(e.state == State.SKIPPED for e in related if e.job.name in self._names_of(execution.job))
        silent = loaded.cut_off | {e.id for e in related if e.state == State.FAILED and finding.step in e.skipped_steps}
        family = _by_commit(e for e in related if e.id not in silent or e in same[e.head_sha])
        commits = [c for c in timeline.included + timeline.later if self._as_of is None or c.arrived_at <= self._as_of]
        names = {sha: {e.job.name for e in all_there} for sha, all_there in _by_commit(related).items()}
        own = {
            c.sha: self._own(execution, symptom, names.get(c.sha, set()), family[c.sha], same[c.sha]) for c in commits
        }
        # Once the job has passed where another failed this way, they are known to differ.
        differs = any(_has_result(own[sha]) and same[sha] and same[sha].keys().isdisjoint(own[sha]) for sha in own)
        results = []
        for index, commit in enumerate(commits):
            sha, included = commit.sha, index < len(timeline.included)
            if _has_result(own[sha]):
                results.append(_result(commit, included, own[sha], same[sha]))
            elif differs:
                results.append(_result(commit, included, [], {}))
            else:
                results.append(replace(_borrowed(commit, included, family[sha], same[sha]), is_borrowed=not is_new_job))
        if symptom.error is None:
            # Whether the base's error is another one, we cannot say.
            results = [
                result for result in results if result.outcome == Outcome.PASSED and result.sha == timeline.tested_sha
            ]
        can_flake = finding.kind not in (Kind.BUILD, Kind.LINT)
        record = read_base(
            timeline.branch, symptom, results, timeline.tested_sha, can_flake=can_flake, own_marks=self._own_marks
        )
        # Another CI system's values are its log's text, which this job's readers may not be allowed to see.
        providers = {brief.job.provider for briefs in same.values() for brief in briefs}
        return record if providers <= {execution.job.provider} else replace(record, differing=None)

    def _own(
        self,
        execution: Execution,
        symptom: Symptom,
        names: set[str],
        family: list[Brief],
        same: dict[Brief, list[Symptom]],
    ) -> list[Brief]:
        """Those of a base commit's executions that speak for the job itself."""
        own = [brief for brief in family if brief.job.name in self._names_of(execution.job)]
        shards = self._shards.setdefault(
            (execution.run_id, execution.job.family), Shards(self._session, execution, self._as_of)
        )
        passed = [brief for brief in family if brief.state == State.PASSED]
        # A flake mostly passes, so the job's own pass does not speak against one that a sibling has shown.
        sources = {
            brief.job_id
            for brief in family
            if brief in same and brief not in own
            if _passed_later(brief, passed) or shards.has_moved(symptom, brief.job, names)
        }
        return [brief for brief in family if brief in own or brief.job_id in sources]

    def _names_of(self, job: Job) -> tuple[str, str]:
        return job.name, self._project.options.base_jobs.get(job.name, job.name)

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
            briefs = read_briefs(self._session, query.order_by(Job.name, Execution.provider_id))
            loaded = self._executions[key] = _Loaded(defaultdict(list), defaultdict(list), self._cut_off(briefs))
            for brief in briefs:
                loaded.by_family[brief.job.family].append(brief)
                for symptom in symptoms_of[brief.id]:
                    loaded.by_error[symptom.error].append((brief, symptom))
        return self._executions[key]

    def _cut_off(self, briefs: list[Brief]) -> set[int]:
        failed = [brief.id for brief in briefs if brief.state == State.FAILED]
        is_excuse = StoredFinding.verdict.in_((Verdict.FLAKY, Verdict.INFRA)) & StoredFinding.test.is_(None)
        query = sa.select(StoredFinding.execution_id).where(StoredFinding.execution_id.in_(failed))
        query = query.group_by(StoredFinding.execution_id).having(sa.func.min(sa.case((is_excuse, 1), else_=0)) == 1)
        return set(self._session.scalars(query)) if failed else set()


def _by_commit(executions: Iterable[Brief]) -> dict[str, list[Brief]]:
    grouped: dict[str, list[Brief]] = defaultdict(list)
    for execution in executions:
        grouped[execution.head_sha].append(execution)
    return grouped


def _has_result(executions: list[Brief]) -> bool:
    return any(execution.state in (State.PASSED, State.FAILED) for execution in executions)


def _borrowed(commit: BaseCommit, included: bool, family: list[Brief], same: dict[Brief, list[Symptom]]) -> BaseResult:
    """For a commit on which the job has no result: that of its family, or else any job's with the failure."""
    return _result(commit, included, family if _has_result(family) else list(same), same)


def _result(commit: BaseCommit, included: bool, own: list[Brief], same: dict[Brief, list[Symptom]]) -> BaseResult:
    """`own` stand for the job on this commit; `same` are all jobs there that have the failure's error."""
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
    seen = tuple(symptom for execution in shown for symptom in same.get(execution, ()))
    return BaseResult(commit.sha, outcome, included, shown[0].url if shown else "", commit.message, seen)


def _passed_later(failure: Brief, passes: list[Brief]) -> bool:
    """A pass and then a failure may be a dependency's new release, which lasts."""
    return any(
        other.job_id == failure.job_id
        and (other.attempt > failure.attempt if other.run is failure.run else other.created_at > failure.created_at)
        for other in passes
    )
