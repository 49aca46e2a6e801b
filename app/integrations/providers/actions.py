"""GitHub Actions."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import IO

from app.core.errors import RemoteError
from app.integrations.github import payloads
from app.integrations.providers.interface import START_UP, JobReport, Provider, RunReport, State

NAME = "github-actions"

_UNFINISHED = {"waiting": State.WAITING, "action_required": State.WAITING, "in_progress": State.RUNNING}
# Any other conclusion is a failure, so that a new one is never taken for a pass.
CONCLUSIONS = {
    "": State.RUNNING,
    "action_required": State.WAITING,
    "success": State.PASSED,
    "cancelled": State.CANCELLED,
    "stale": State.CANCELLED,
    "skipped": State.SKIPPED,
    "neutral": State.SKIPPED,
}
_TIME_OUT = re.compile(r"exceeded the maximum execution time|lost communication with the server")
_START_UP_NOTE = (
    "The workflow, or a job of it, could not start. This run likely failed because of a workflow file issue."
)


class Actions(Provider):
    name = NAME
    title = "GitHub Actions"
    lists_jobs = True
    reruns_by = "attempt"
    is_on_github = True
    reports_are_artifacts = True
    allows_failures = True
    has_ordered_runs = True
    replaces_cancelled_jobs = True
    knows_workflows_by_file = True
    lists_checks_as_jobs = True

    def run(self, run_id: str) -> RunReport:
        return read_run(self.github().run(run_id))

    def jobs(self, run_id: str) -> list[JobReport]:
        return [report for job in self.github().jobs(run_id) if (report := read_job(job))]

    def failure_without_job(self, run_id: str, jobs: list[JobReport]) -> list[JobReport]:
        """For a run that failed although no job did: it, or a job of it, could not start."""
        newest = {job.name: job.attempt for job in sorted(jobs, key=lambda job: job.attempt)}
        if any(job.state not in (State.PASSED, State.SKIPPED) for job in jobs if job.attempt == newest[job.name]):
            return []
        run = self.github().run(run_id)
        return [_start_up_failure(run)] if _state(run) == State.FAILED else []

    def download_log(self, job_id: str, file: IO[bytes], max_bytes: int) -> None:
        if job_id.startswith(START_UP):
            raise RemoteError("No job ran", 410)
        self.github().download_log(job_id, file, max_bytes)

    def notes(self, notes_id: str) -> list[str]:
        if not notes_id.startswith(START_UP):
            return self._failure_annotations(notes_id)
        suite_id = notes_id.removeprefix(START_UP)
        try:
            checks = list(self.github().suite_check_runs(suite_id)) if suite_id else []
        except RemoteError:
            checks = []
        return [note for check in checks for note in self._failure_annotations(str(check.id))] or [_START_UP_NOTE]

    def is_time_out(self, notes: list[str]) -> bool:
        return any(_TIME_OUT.search(note) for note in notes)

    def rerun(self, run_id: str, job_names: list[str], failed_names: Collection[str] = ()) -> list[str]:
        # Carried jobs get new ids, and only the current attempt's can be rerun.
        jobs = list(self.github().jobs(run_id))
        newest = {job.name: job.run_attempt for job in sorted(jobs, key=lambda job: job.run_attempt)}
        red = [j for j in jobs if j.run_attempt == newest[j.name] and _state(j) in (State.FAILED, State.CANCELLED)]
        wanted = [job for name in job_names for job in red if job.name == name]
        if not wanted:
            raise RemoteError("The run's latest attempt has no such failed job", 404)
        # Jobs that a failure cancelled come along, but not one that ran out of time.
        failed = [job for job in red if _state(job) == State.FAILED or job.name in failed_names]
        if len(red) > 1 and all(job in wanted for job in failed):
            self.github().rerun_failed_jobs(run_id)
            return job_names
        self.github().rerun_job(str(wanted[0].id))
        return [wanted[0].name]

    def _failure_annotations(self, check_run_id: str) -> list[str]:
        return [note.message for note in self.github().annotations(check_run_id) if note.annotation_level == "failure"]


def read_run(run: payloads.Run) -> RunReport:
    # A reusable workflow is named as owner/repository/path@ref.
    called = [workflow.path.partition("@")[0].split("/", 2)[-1] for workflow in run.referenced_workflows]
    return RunReport(
        provider=NAME,
        id=str(run.id),
        workflow=run.name or run.path,
        attempt=run.run_attempt,
        state=_state(run),
        event=run.event,
        head_sha=run.head_sha,
        head_branch=run.head_branch,
        head_repository_id=run.head_repository.id,
        head_owner=run.head_repository.full_name.partition("/")[0],
        url=run.html_url,
        created_at=run.created_at,
        updated_at=run.updated_at,
        files=(run.path.partition("@")[0], *called) if run.path else (),
        pull_numbers=tuple(pull.number for pull in run.pull_requests if pull),
        commit_message=run.head_commit.message,
        has_own_name=_has_run_name(run),
    )


def _has_run_name(run: payloads.Run) -> bool:
    """`run-name` sets both the name and the title. Without it, these events have a commit's or a PR's title."""
    is_titled = run.name == run.display_title and run.event in ("push", "pull_request")
    return is_titled and run.name.casefold() != PurePosixPath(run.path).stem.casefold()


def read_job(job: payloads.Job) -> JobReport | None:
    """None for a job that a rerun of other jobs carried over."""
    if _is_carried(job):
        return None
    failed = [index for index, step in enumerate(job.steps) if step.conclusion in ("failure", "timed_out")]
    later = job.steps[failed[0] :] if failed else []
    return JobReport(
        provider=NAME,
        id=str(job.id),
        run_id=str(job.run_id),
        attempt=job.run_attempt,
        workflow=_storable(job.workflow_name),
        name=_storable(job.name),
        head_sha=job.head_sha,
        state=_state(job),
        url=job.html_url,
        machine=job.runner_name,
        labels=tuple(job.labels),
        failed_steps=tuple(job.steps[index].name for index in failed),
        skipped_steps=tuple(s.name for s in later if s.conclusion == "skipped" and not s.name.startswith("Post ")),
        notes_id=_check_run_id(job),
        created_at=job.created_at,
        started_at=job.started_at,
        completed_at=job.completed_at,
    )


def _storable(name: str) -> str:
    """As the database will return it, so that a job is recognised again."""
    return name.replace("\0", "\ufffd").encode(errors="replace").decode()


def _state(item: payloads.Run | payloads.Job) -> State:
    if item.status == "completed":
        return CONCLUSIONS.get(item.conclusion, State.FAILED)
    return _UNFINISHED.get(item.status, State.QUEUED)


def _is_carried(job: payloads.Job) -> bool:
    """It keeps its old times, so it seems to have run before it was created."""
    if job.run_attempt == 1 or not (job.created_at and job.started_at and job.completed_at):
        return False
    return job.started_at < job.created_at and job.completed_at <= job.created_at


def _check_run_id(job: payloads.Job) -> str:
    last_part = job.check_run_url.rpartition("/")[2]
    return last_part if last_part.isdigit() else str(job.id)


def _start_up_failure(run: payloads.Run) -> JobReport:
    return JobReport(
        provider=NAME,
        id=f"{START_UP}{run.id}-{run.run_attempt}",
        run_id=str(run.id),
        attempt=run.run_attempt,
        workflow=run.name or run.path,
        name=run.name or run.path,
        head_sha=run.head_sha,
        state=State.FAILED,
        url=run.html_url,
        notes_id=f"{START_UP}{run.check_suite_id or ''}",
        created_at=run.created_at,
        completed_at=run.updated_at,
    )
