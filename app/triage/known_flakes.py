"""Looks up whether a failed test is known to flake in just this way."""

from collections.abc import Set
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.base_jobs import families_for
from app.builds.finding_tables import StoredFinding
from app.builds.project import Project
from app.builds.pull_tables import PullCommit
from app.builds.same_failure import Symptom, is_covered, signature_for
from app.builds.subjects import Subject
from app.builds.tables import Execution, Job
from app.flaky_tests.classification import Health, Trial, classify
from app.flaky_tests.quarantine import find_test
from app.flaky_tests.rates import is_beyond_chance
from app.flaky_tests.tables import StoredFailure
from app.flaky_tests.tasks import Environment
from app.flaky_tests.timeline import Timeline
from app.integrations.providers.interface import UNTRUSTED, State
from app.triage.case import Flake, Surge
from app.triage.reported_tests import Reported, ReportedFailure
from classifiers.models import Finding


@dataclass(frozen=True)
class _OwnRun:
    # The run's id, and the attempt's number.
    attempt: tuple[int, int]
    environment: Environment
    failed: bool


class Flakes:
    """Loads each environment's history once for all of a commit's failures. The commit is no part of it."""

    def __init__(self, project: Project, session: Session, subject: Subject, as_of: datetime | None) -> None:
        self._project, self._session, self._subject, self._as_of = project, session, subject, as_of
        self._timelines: dict[Environment, Timeline] = {}
        # A matrix fails the same tests in many jobs.
        self._find_test = cache(partial(find_test, project, session))
        self._has_failed_elsewhere = cache(self._look_for_failure_elsewhere)
        self._environments = cache(self._load_environments)

    def known(
        self, execution: Execution, finding: Finding, symptom: Symptom, reported: Reported, doubtful: set[str]
    ) -> Flake | None:
        """Only if each of its tests is, outside the `doubtful` commits. One that now fails too often speaks for all."""
        is_default = self._subject.branch == self._project.repository.default_branch
        if symptom.error is None or reported.is_mass_failure or not is_default:
            return None
        flakes = []
        for name in finding.tests:
            if (flake := self._flake(execution, finding, symptom.of_test(name), name, reported, doubtful)) is None:
                return None
            flakes.append(flake)
        return min(flakes, key=lambda flake: flake.surge is None, default=None)

    def _flake(
        self, execution: Execution, finding: Finding, own: Symptom, name: str, reported: Reported, doubtful: set[str]
    ) -> Flake | None:
        twin = reported.matched.get(name)
        test = twin.test if twin else self._find_test(name)
        # A report's signature can only match a report's, and a log's a log's.
        signatures = {signature_for(finding, name), *([twin.signature] if twin and twin.signature else [])}
        if test is None or not self._has_failed_elsewhere(test.number, frozenset(signatures)):
            return None
        for environment in self._environments(execution.job):
            if trials := self._timeline(environment).trials(test.number):
                story = classify(trials)
                flakes = [trial for trial in story.sure_flakes if trial.signature in signatures]
                is_known = any(flake.sha not in doubtful for flake in flakes)
                if story.health != Health.FLAKY or not is_known or not self._logs_agree(own, flakes, twin):
                    return None
                surge = self._surge(execution.job, test.number, signatures, len(flakes) / story.runs)
                return Flake(self._subject.branch, len(flakes), story.runs, flakes[-1].url, surge)
        return None

    def _logs_agree(self, own: Symptom, flakes: list[Trial], twin: ReportedFailure | None) -> bool:
        """A job that tried the test again and passed has no findings. Where all did, their reports decide."""
        query = sa.select(StoredFinding.symptom).where(StoredFinding.error.is_not(None))
        query = query.where(StoredFinding.execution_id.in_([flake.execution_id for flake in flakes]))
        logged = [Symptom.from_json(stored) for stored in self._session.scalars(query)]
        if logged := [other for other in logged if own.tests[0] in other.tests]:
            return is_covered(own, logged)
        return twin is not None and any(flake.signature == twin.signature for flake in flakes)

    def _look_for_failure_elsewhere(self, number: int, signatures: Set[str]) -> bool:
        query = sa.select(Execution.id).join(StoredFailure).where(*self._is_failure(number, signatures))
        return self._session.scalar(query.where(Execution.head_sha != self._subject.sha).limit(1)) is not None

    def _is_failure(self, number: int, signatures: Set[str]) -> list[sa.ColumnElement[bool]]:
        own = [StoredFailure.repository_id == self._project.id, StoredFailure.number == number]
        return [*own, StoredFailure.signature.in_(signatures)]

    def _load_environments(self, job: Job) -> list[Environment]:
        """The job's own first. Another workflow's, or the job that stands for it, speaks only if that has no runs."""
        query = sa.select(Job.workflow, Job.family).filter_by(repository_id=self._project.id).distinct()
        others = self._session.execute(query.where(Job.family.in_(families_for(self._project, job))))
        return list(dict.fromkeys([Environment.of(job), *sorted(Environment(*row) for row in others)]))

    def _timeline(self, environment: Environment) -> Timeline:
        if environment not in self._timelines:
            timeline = Timeline(self._project, self._session, environment, self._as_of, without=self._subject.sha)
            self._timelines[environment] = timeline
        return self._timelines[environment]

    def _surge(self, job: Job, number: int, signatures: set[str], rate: float) -> Surge | None:
        """Over this change's commits: in this environment, or in all those where the test is flaky."""
        runs = self._own_runs(job, number, signatures)
        own = _count(runs, {job.family})
        if is_beyond_chance(own.failures, own.runs, rate):
            return own
        if not any(run.failed for run in runs if run.environment.family != job.family):
            return None
        families, highest = {job.family}, rate
        for environment in {run.environment for run in runs}:
            story = classify(self._timeline(environment).trials(number))
            if story.health == Health.FLAKY:
                families.add(environment.family)
                highest = max(highest, story.failures / story.runs)
        everywhere = _count(runs, families)
        return everywhere if is_beyond_chance(everywhere.failures, everywhere.runs, highest) else None

    def _own_runs(self, job: Job, number: int, signatures: set[str]) -> list[_OwnRun]:
        """In the families where the test has ever failed."""
        project, pull = self._project, self._subject.pull
        commits = sa.select(PullCommit.sha).filter_by(repository_id=project.id, number=pull.number if pull else None)
        # Any PR can upload passes for this one's commits, which would thin out its failures.
        is_sound = sa.true() if job.capabilities.has_untrusted_jobs else ~Execution.provider_id.startswith(UNTRUSTED)
        failed = sa.exists().where(StoredFailure.execution_id == Execution.id, *self._is_failure(number, signatures))
        jobs = sa.select(Job.family).join(Execution).join(StoredFailure).correlate(None)
        families = jobs.where(StoredFailure.repository_id == project.id, StoredFailure.number == number)
        query = sa.select(Execution.run_id, Execution.attempt, Job.workflow, Job.family, failed).join(Job)
        rows = self._session.execute(
            query.where(
                Execution.repository_id == project.id,
                Execution.head_sha.in_(commits) | (Execution.head_sha == self._subject.sha),
                Job.family.in_(families) | (Job.family == job.family),
                is_sound,
                Execution.state.in_((State.PASSED, State.FAILED)),
                Execution.completed_at <= self._as_of if self._as_of else sa.true(),
            )
        ).all()
        return [_OwnRun((row[0], row[1]), Environment(row[2], row[3]), row[4]) for row in rows]


def _count(runs: list[_OwnRun], families: set[str]) -> Surge:
    """Of a job's shards, only one runs the test."""
    counted = [
        ((run.attempt, run.environment.family), run.failed) for run in runs if run.environment.family in families
    ]
    return Surge(len({key for key, failed in counted if failed}), len({key for key, _ in counted}))
