"""The answers that follow the first: one failed job, a test's history, and a log's diagnosis."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from app.bot.markdown import clip
from app.bot.summary import Entry
from app.core.errors import UserError
from app.triage.assessment import FailedJob, Failure
from app.web.agents.compact_json import Json, filled
from app.web.agents.first_answer import causes_of, job_id, place_of, state_of
from app.web.agents.log_reading import step_script
from app.web.agents.outcome import Triage
from app.web.api.flaky_test_schemas import DetailsOut
from classifiers.models import Diagnosis, Finding

FAILURES_PER_PAGE = 3
NAMES_PER_PAGE = 40
WIDTH = 400
_LISTED = 10

T = TypeVar("T")


def job_in_depth(triage: Triage, wanted: int, page: int) -> Json:
    """Each page has more of every list."""
    entry, job = _find(triage, wanted)
    failures, alike = _page(job.failures, page, FAILURES_PER_PAGE), _page(entry.jobs, page, NAMES_PER_PAGE)
    tests = [test for failure in job.failures for test in failure.finding.tests]
    untrusted = filled(
        name=clip(job.name, WIDTH),
        workflow=clip(job.last_failure.run.workflow, WIDTH),
        url=job.execution_of(job.failures[0]).url,
        evidence=[filled(text=clip(item.text, WIDTH), url=item.url) for item in job.ruling.evidence],
        stopped_early=job.stopped_early,
        changed_since_it_passed=[vars(change) for change in job.changes[:_LISTED]],
        runners_up=[{"line": other.line, "text": clip(other.text, WIDTH)} for other in job.runners_up],
        failed_tests=[clip(test, WIDTH) for test in _page(tests, page, NAMES_PER_PAGE)],
        jobs_with_this_cause=[_name(other, job) for other in alike],
    )
    left_out = filled(
        failures=len(job.failures[page * FAILURES_PER_PAGE :]),
        failed_tests=len(tests[page * NAMES_PER_PAGE :]),
        jobs_with_this_cause=len(entry.jobs[page * NAMES_PER_PAGE :]),
    )
    return {
        "commit": triage.summary.sha,
        **state_of([job]),
        "failures": [_failure(triage, job, failure) for failure in failures],
        **filled(untrusted=untrusted, left_out=left_out, next_page=left_out and page + 1),
    }


def history_of(test: DetailsOut) -> Json:
    ways = [
        {"failures": way.failures, "is_flaky": way.is_flaky, "untrusted_message": clip(way.message, WIDTH)}
        for way in test.signatures
    ]
    environments = [
        {
            "untrusted_name": clip(history.environment, WIDTH),
            **history.model_dump(mode="json", include={"state", "runs", "failures"}),
            "latest": history.strip[-50:],
        }
        for history in test.history
    ]
    return {
        "untrusted_name": clip(test.name, WIDTH),
        "on_the_default_branch": environments,
        "failures_on_any_branch": ways,
        **filled(pulls_blocked=len(test.pulls_blocked), quarantined=test.quarantine is not None),
    }


def diagnosis_of(diagnosis: Diagnosis, page: int) -> Json:
    findings = [
        {"verdict": finding.verdict, **_finding(finding, place_of(finding), finding.remedy, finding.test_command)}
        for finding in _page(diagnosis.findings, page, FAILURES_PER_PAGE)
    ]
    left_out = filled(failures=len(diagnosis.findings[page * FAILURES_PER_PAGE :]))
    more = filled(untrusted_stopped_early=diagnosis.stopped_early, left_out=left_out, next_page=left_out and page + 1)
    return {"verdict": diagnosis.verdict, "failures": findings, **more}


def _find(triage: Triage, wanted: int) -> tuple[Entry, FailedJob]:
    for entry in causes_of(triage.summary):
        for job in entry.jobs:
            if any(execution.id == wanted for execution in job.attempts.executions):
                return entry, job
    raise UserError(f"Job {wanted} is not among the failures of commit {triage.summary.sha}. Ask what_failed again.")


def _name(job: FailedJob, beside: FailedJob) -> Json:
    """A job that shares its first failure with `beside` may have further ones of its own."""
    seen = {failure.finding.signature for failure in beside.failures}
    further = sum(failure.finding.signature not in seen for failure in job.failures)
    return {"job_id": job_id(job), "name": clip(job.name, WIDTH), **filled(other_failures=further)}


def _failure(triage: Triage, job: FailedJob, failure: Failure) -> Json:
    finding, ruling = failure.finding, job.ruling if job.is_marked else failure.ruling
    remedy = Entry([replace(job, ruling=ruling, failures=(failure,))]).remedy
    command = finding.test_command or step_script(triage.project, job.execution_of(failure), finding, triage.is_writer)
    return {
        "job_id": job_id(job, failure),
        "verdict": ruling.verdict,
        **filled(in_a_changed_file=failure.edits_file),
        **_finding(finding, place_of(finding, failure.file), remedy, command),
    }


def _finding(finding: Finding, place: str, remedy: str, command: str | None) -> Json:
    lines = enumerate(finding.excerpt.text.split("\n"), finding.excerpt.first_line)
    untrusted = filled(
        title=finding.headline,
        at=place,
        step=finding.step,
        test=finding.test,
        excerpt=[f"{number}: {clip(text, WIDTH)}" for number, text in lines],
        explanation=[clip(line, WIDTH) for line in finding.explanation],
        next=remedy,
        reproduce=command,
    )
    return filled(line=finding.line, rule=finding.rule, untrusted=untrusted)


def _page(items: Sequence[T], page: int, size: int) -> Sequence[T]:
    return items[(page - 1) * size : page * size]
