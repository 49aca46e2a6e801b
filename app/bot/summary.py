"""Arranges an assessment for people: the answer first, then one entry per cause. Pure."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from app.bot.autotester.progress import Progress
from app.bot.merge_queue import Removal
from app.builds.snapshot import Snapshot
from app.integrations.providers.interface import State
from app.probes.changed_tests import StressReport
from app.triage.assessment import Assessment, FailedJob, Failure
from app.triage.case import Standing
from app.triage.evidence import Evidence
from app.triage.gate import never_finished
from app.triage.probe_evidence import Shown
from classifiers.models import Verdict


class Answer(StrEnum):
    """To "is it my fault?"."""

    INTRODUCED = "introduced"
    REAL = "real"
    INTERMITTENT = "intermittent"
    UNCLEAR = "unclear"
    READING = "reading"
    EXCUSED = "excused"
    GREEN = "green"
    NO_FAILURES = "no_failures"


@dataclass(frozen=True)
class Entry:
    """Jobs that failed for one cause."""

    jobs: list[FailedJob]

    @property
    def lead(self) -> Failure:
        return self.jobs[0].failures[0]

    @property
    def verdict(self) -> Verdict:
        return self.jobs[0].ruling.verdict

    @property
    def is_over(self) -> bool:
        return not any(job.is_red for job in self.jobs)

    @property
    def remedy(self) -> str:
        """A rule's advice, unless the evidence has overtaken it."""
        finding = self.lead.finding
        is_refuted = self.is_over or self.verdict == Verdict.LEGIT
        is_overtaken = finding.verdict.excuses and is_refuted and "rerun" in finding.remedy.lower()
        kinds = {item.kind for item in self.lead.ruling.evidence}
        is_overtaken |= Shown.KERNEL_FAULT in kinds and "compute-sanitizer" in finding.remedy
        # The advice for an error that code can cause is about the code.
        is_overtaken |= Shown.SICK_MACHINE in kinds and self.verdict == Verdict.INFRA and not finding.verdict.excuses
        return "" if is_overtaken or self.verdict == Verdict.UPSTREAM else finding.remedy

    @property
    def unexcused(self) -> list[Failure]:
        """What the author has to look at."""
        others = [failure for failure in self.others if not failure.ruling.verdict.excuses]
        return [] if self.verdict.excuses else [self.lead, *others]

    @property
    def standing(self) -> Standing:
        return min((job.ruling.standing for job in self.jobs), key=list(Standing).index)

    @property
    def others(self) -> list[Failure]:
        """The jobs' further failures."""
        failures = {f.finding.signature: f for job in reversed(self.jobs) for f in reversed(job.failures[1:])}
        return [f for signature, f in reversed(failures.items()) if signature != self.lead.finding.signature]

    @property
    def evidence(self) -> list[Evidence]:
        """Forty jobs have forty links for one sentence; the first serves."""
        items: dict[str, Evidence] = {}
        for job in self.jobs:
            for item in job.ruling.evidence:
                items.setdefault(item.text, item)
        return list(items.values())


@dataclass(frozen=True)
class Hold:
    """Work that waits for a person or a runner."""

    name: str
    url: str
    reason: str
    labels: tuple[str, ...] = ()
    # Why a failed job's CI system could not be asked.
    fault: str = ""


@dataclass(frozen=True)
class Summary:
    sha: str
    pull_number: int | None
    answer: Answer
    # By verdict, the real ones first.
    sections: dict[Verdict, list[Entry]]
    # Failures that a newer run of their workflow has replaced.
    replaced: list[FailedJob]
    allowed: list[FailedJob]
    failed: Counter[Verdict]
    passed: int
    running: int
    cancelled: int
    unread: int
    finished: bool
    holds: list[Hold]
    removal: Removal | None = None
    # Every failed job, as these readers may see it.
    jobs: tuple[FailedJob, ...] = ()
    autotester: Progress | None = None
    stress: StressReport | None = None
    branch: str = ""
    # The names of the jobs that have passed, and did not fail first.
    passing: frozenset[str] = frozenset()

    @property
    def entries(self) -> list[Entry]:
        return [entry for entries in self.sections.values() for entry in entries]

    @property
    def causes(self) -> Counter[str]:
        """How many there are of each verdict, with new intermittent failures apart."""
        kinds: dict[tuple[bool, str], str] = {}
        for entry in self.entries:
            for failure in entry.unexcused or [entry.lead]:
                ruling = entry.jobs[0].ruling if failure is entry.lead else failure.ruling
                kind = "intermittent" if ruling.new_intermittent else ruling.verdict
                kinds.setdefault((ruling.verdict.excuses, failure.finding.signature), kind)
        for job in self.replaced:
            if job.ruling.new_intermittent:
                kinds.setdefault((False, job.failures[0].finding.signature), "intermittent")
        return Counter(kinds.values())


def summarise(assessment: Assessment, now: datetime, patience: timedelta) -> Summary:
    snapshot = assessment.snapshot
    jobs = [job for job in assessment.jobs if job.counts]
    causes: dict[tuple[Verdict, str], list[FailedJob]] = defaultdict(list)
    for job in jobs:
        causes[job.ruling.verdict, job.failures[0].finding.signature].append(job)
    sections: dict[Verdict, list[Entry]] = defaultdict(list)
    for (verdict, _), alike in causes.items():
        sections[verdict].append(Entry(alike))
    for entries in sections.values():
        # The cause that holds up the most jobs comes first.
        entries.sort(key=lambda entry: -sum(job.is_red for job in entry.jobs))
    return Summary(
        sha=assessment.subject.sha,
        pull_number=assessment.subject.pull.number if assessment.subject.pull else None,
        answer=_answer(assessment, jobs),
        sections=dict(sections),
        replaced=[job for job in assessment.jobs if job.attempts.superseded],
        allowed=[job for job in assessment.jobs if job.attempts.is_allowed_to_fail],
        failed=Counter(job.ruling.verdict for job in jobs),
        passed=sum(not job.failed for job in snapshot.current(State.PASSED)),
        running=len(snapshot.current(State.WAITING, State.QUEUED, State.RUNNING))
        + sum(not status.state.is_final for status in snapshot.awaited),
        cancelled=sum(not job.failed for job in snapshot.current(State.CANCELLED)),
        unread=sum(bool(job.failed) for job in assessment.unread) + len(snapshot.awaited_failures),
        finished=snapshot.finished and assessment.is_complete,
        holds=_holds(snapshot, now - patience),
        jobs=assessment.jobs,
        branch=assessment.subject.branch,
        passing=frozenset(job.name for job in snapshot.current(State.PASSED) if not job.failed),
    )


def _answer(assessment: Assessment, jobs: list[FailedJob]) -> Answer:
    legit = [job for job in jobs if job.ruling.verdict == Verdict.LEGIT and not job.ruling.new_intermittent]
    if legit:
        return Answer.INTRODUCED if any(map(_is_introduced, legit)) else Answer.REAL
    if unexcused := [job for job in jobs if not job.ruling.verdict.excuses]:
        return Answer.INTERMITTENT if any(job.ruling.new_intermittent for job in unexcused) else Answer.UNCLEAR
    if not assessment.is_complete or assessment.snapshot.awaited_failures:
        return Answer.READING
    snapshot, replaced = assessment.snapshot, [job for job in assessment.jobs if job.attempts.superseded]
    if any(job.ruling.new_intermittent for job in replaced):
        return Answer.INTERMITTENT
    is_red = any(not job.is_allowed_to_fail for job in snapshot.current(State.FAILED)) or never_finished(snapshot)
    if snapshot.finished and snapshot.current(State.PASSED, State.FAILED) and not is_red:
        return Answer.GREEN
    if jobs and not all(job.ruling.verdict.excuses for job in replaced):
        # A newer run has replaced the failure, but nothing has excused it.
        return Answer.INTERMITTENT
    return Answer.EXCUSED if jobs else Answer.NO_FAILURES


def _is_introduced(job: FailedJob) -> bool:
    """Blame is a claim of its own. It needs the diff, or a pass on the base."""
    real = [f for f in job.failures if f.ruling.verdict == Verdict.LEGIT and not f.finding.verdict.excuses]
    blaming = ("diff_changed", "base_passed", "replay_introduced", "probe_kernel_fault")
    return any(item.kind in blaming for failure in real for item in failure.ruling.evidence)


def _holds(snapshot: Snapshot, queued_before: datetime) -> list[Hold]:
    waiting = snapshot.current(State.WAITING)
    with_waiting_job = {job.latest.run_id for job in waiting}
    runs = [run for run in snapshot.current_runs if run.state == State.WAITING and run.id not in with_waiting_job]
    queued = [job for job in snapshot.current(State.QUEUED) if job.latest.created_at <= queued_before]
    # The AutoTester says for itself what it waits for.
    runs = [run for run in runs if not run.capabilities.is_started_by_citriage]
    queued = [job for job in queued if not job.latest.run.capabilities.is_started_by_citriage]
    return [
        *(Hold(s.name, s.url, "unreachable", fault=s.fault) for s in snapshot.awaited_failures if s.fault),
        *(Hold(run.workflow, run.url, "run_approval") for run in runs),
        *(Hold(job.name, job.latest.url, "job_approval") for job in waiting),
        *(Hold(job.name, job.latest.url, "queued", tuple(job.latest.labels)) for job in queued),
    ]
