"""Judges each past failure on what was known when it happened, and compares that with its reruns."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from app.builds.project import Project
from app.builds.subjects import Subject
from app.integrations.providers.interface import State
from app.triage.assessment import FailedJob
from app.triage.judge import derive
from classifiers.models import Verdict

TOP_CAUSES = 10


class Sequel(StrEnum):
    PASSED = "passed"
    FAILED_AGAIN = "failed_again"
    NOT_RERUN = "not_rerun"


@dataclass(frozen=True)
class Trial:
    pull_number: int | None
    job: str
    url: str
    signature: str
    title: str
    text: str
    verdict: Verdict
    # With everything that is known today.
    verdict_now: Verdict
    sequel: Sequel
    # Of all the job's failed attempts.
    hours: float

    @property
    def is_wrong_excuse(self) -> bool:
        is_refuted = self.verdict == Verdict.FLAKY and self.sequel == Sequel.FAILED_AGAIN
        return is_refuted or (self.verdict.excuses and not self.verdict_now.excuses)

    @property
    def was_wasted(self) -> bool:
        """The failure told its author nothing about the change."""
        return self.verdict_now.excuses or self.sequel == Sequel.PASSED


@dataclass(frozen=True)
class Cause:
    title: str
    text: str
    jobs: int
    pulls: int
    hours: float
    url: str


@dataclass(frozen=True)
class Outcome:
    failed_jobs: int
    # By the verdict at the time.
    sequels: dict[Verdict, dict[Sequel, int]]
    wrong_excuses: list[Trial]
    top_causes: list[Cause]
    hours_failed: float
    hours_lost: float


def try_commit(project: Project, subject: Subject) -> Iterator[Trial]:
    for job in derive(project, subject).jobs:
        first = job.attempts.failed[0]
        at_the_time = derive(project, subject, as_of=first.completed_at)
        then = next((other for other in at_the_time.jobs if other.attempts.failed[0].id == first.id), None)
        if then is None:
            continue
        finding = then.failures[0].finding
        spans = [e.completed_at - e.started_at for e in job.attempts.failed if e.completed_at and e.started_at]
        yield Trial(
            pull_number=subject.pull.number if subject.pull else None,
            job=job.name,
            url=first.url,
            signature=finding.signature,
            title=finding.title,
            text=finding.text.strip(),
            verdict=then.ruling.verdict,
            verdict_now=job.ruling.verdict,
            sequel=_sequel(job),
            hours=sum(span.total_seconds() for span in spans) / 3600,
        )


def tally(trials: list[Trial]) -> Outcome:
    counts = Counter((trial.verdict, trial.sequel) for trial in trials)
    by_cause: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        by_cause[trial.signature].append(trial)
    causes = sorted(map(_cause, by_cause.values()), key=lambda cause: (cause.hours, cause.jobs), reverse=True)
    return Outcome(
        failed_jobs=len(trials),
        sequels={verdict: {sequel: counts[verdict, sequel] for sequel in Sequel} for verdict in Verdict},
        wrong_excuses=[trial for trial in trials if trial.is_wrong_excuse],
        top_causes=causes[:TOP_CAUSES],
        hours_failed=sum(trial.hours for trial in trials),
        hours_lost=sum(trial.hours for trial in trials if trial.was_wasted),
    )


def _sequel(job: FailedJob) -> Sequel:
    first = job.attempts.failed[0]
    later = {execution.state for execution in job.attempts.executions if execution.attempt > first.attempt}
    if State.PASSED in later:
        return Sequel.PASSED
    return Sequel.FAILED_AGAIN if State.FAILED in later else Sequel.NOT_RERUN


def _cause(trials: list[Trial]) -> Cause:
    last, pulls = trials[-1], {trial.pull_number for trial in trials}
    return Cause(last.title, last.text, len(trials), len(pulls), sum(trial.hours for trial in trials), last.url)
