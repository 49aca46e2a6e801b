"""What the JSON routes take and return."""

from datetime import datetime

from pydantic import BaseModel, Field

from app.bot.summary import Answer, Summary
from app.triage.assessment import Assessment, FailedJob, Failure
from app.triage.case import Standing
from app.triage.evidence import Evidence
from app.triage.tables import VerdictChange
from classifiers.models import Change, Excerpt, Kind, RunnerUp, Verdict


class FindingOut(BaseModel):
    line: int = Field(description="Counted from 1. It is 0 when there is no log to point into.")
    text: str
    rule: str | None
    title: str
    headline: str = Field(description="The test or the file, and the error. Backticks mark code.")
    kind: Kind
    verdict: Verdict = Field(description="After the evidence is weighed.")
    log_verdict: Verdict = Field(description="From the log alone.")
    signature: str
    facts: dict[str, str]
    remedy: str
    excerpt: Excerpt
    step: str | None
    test: str | None
    test_command: str | None
    test_command_alone: bool = Field(description="False if `test_command` runs other tests too.")
    path: str | None
    path_line: int | None
    error_type: str | None
    function: str | None
    statement: str | None
    explanation: list[str]
    values: list[str] = Field(description="The numbers that the signature leaves out, each with its unit.")
    occurrences: int = Field(description="How many places or tests reported this error.")
    tests: list[str] = Field(description="Every test that it took down, `test` first.")

    @classmethod
    def of(cls, failure: Failure) -> "FindingOut":
        verdicts = {"verdict": failure.ruling.verdict, "log_verdict": failure.finding.verdict}
        return cls.model_validate({**vars(failure.finding), **verdicts})


class PastVerdict(BaseModel):
    verdict: Verdict
    standing: Standing
    changed_at: datetime


class JobOut(BaseModel):
    name: str
    workflow: str
    url: str
    verdict: Verdict
    standing: Standing
    passed_on_rerun: bool
    replaced: bool = Field(description="A newer run of the workflow has this job's current result.")
    allowed_to_fail: bool = Field(description="Its run passed all the same, as with `continue-on-error`.")
    new_intermittent: bool
    stale: bool = Field(description="There is news since it was judged, or another release or other options did.")
    findings: list[FindingOut]
    evidence: list[Evidence]
    changes: list[Change] = Field(description="Versions that differ from the job's last pass on the base branch.")
    stopped_early: str | None = Field(description="Why tests may not have run.")
    runners_up: list[RunnerUp] = Field(description="Lines that are nearly as likely to be the cause.")
    history: list[PastVerdict]

    @classmethod
    def of(cls, job: FailedJob, history: list[VerdictChange]) -> "JobOut":
        own = [change for change in history if change.execution_id == job.attempts.failed[0].id]
        return cls(
            name=job.name,
            workflow=job.last_failure.run.workflow,
            url=job.last_failure.url,
            verdict=job.ruling.verdict,
            standing=job.ruling.standing,
            passed_on_rerun=job.passed_on_rerun,
            replaced=job.attempts.superseded,
            allowed_to_fail=job.attempts.is_allowed_to_fail,
            new_intermittent=job.ruling.new_intermittent,
            stale=job.is_stale,
            findings=[FindingOut.of(failure) for failure in job.failures],
            evidence=list(job.ruling.evidence),
            changes=list(job.changes),
            stopped_early=job.stopped_early,
            runners_up=list(job.runners_up),
            history=[PastVerdict.model_validate(change, from_attributes=True) for change in own],
        )


class CommitOut(BaseModel):
    head_sha: str
    answer: Answer
    finished: bool = Field(description="CI has ended, and every failure has been read.")
    running: int
    jobs: list[JobOut] = Field(description="The jobs that failed, worst first, those that passed on rerun included.")

    @classmethod
    def of(cls, assessment: Assessment, summary: Summary, history: list[VerdictChange]) -> "CommitOut":
        jobs = [JobOut.of(job, history) for job in summary.jobs]
        return cls(
            head_sha=summary.sha, answer=summary.answer, finished=summary.finished, running=summary.running, jobs=jobs
        )


class RuleOut(BaseModel):
    rule: str
    borne_out: int = Field(description="Commits on which the job passed when rerun.")
    refuted: int = Field(description="Commits on which it failed the same way again, outages aside.")
    excuses: bool


class RerunIn(BaseModel):
    jobs: str = Field(default="flaky", max_length=500, description="`flaky`, `failed` or a job's name.")


class RerunOut(BaseModel):
    queued: list[str] = Field(description="The jobs that are now waiting for a rerun or having one.")
