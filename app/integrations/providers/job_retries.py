"""What CI systems share that retry one job at a time, within a run that may still be going."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from app.core.errors import RemoteError
from app.integrations.providers.interface import START_UP, JobReport, NotOurs, Provider, RunReport, State

# The rules `ci/own-fault` and `ci/ended-the-job` read these. The first is only for what no pull request can cause.
OWN_FAULT = "The CI system reports a fault of its own: {}."
ENDED = "The CI system ended the job: {}."
TIMED_OUT = "The job has exceeded the maximum execution time."
# Neither system says which commands a failure kept from running.
REST_OF_THE_JOB = ("the rest of the job",)

Listing = tuple[RunReport, list[JobReport]]


class RetriesJobs(Provider):
    """A subclass writes `read` and `retry`. A job's `notes_id` is its one note, so notes cost no request."""

    lists_jobs = True
    reruns_by = "job"
    has_ordered_runs = True

    def read(self, run_id: str) -> Listing:
        """The run, and each job's tries from the oldest on. Tries share their name. Attempts are numbered here.

        Leave out a job that is not ready to run or was skipped: a retry may yet start it, under the same id.
        """
        raise self._cannot("list runs")

    def retry(self, job_id: str) -> None:
        raise self._cannot("rerun jobs")

    def listing(self, run_id: str, sha: str | None = None) -> Listing:
        run, jobs = self.remembered(run_id, lambda: _with_attempts(*self.read(run_id)))
        if sha not in (None, run.head_sha):
            raise NotOurs(f"{self.title} does not show the job to be of this commit")
        return run, jobs

    def run(self, run_id: str) -> RunReport:
        return self.listing(run_id)[0]

    def jobs(self, run_id: str) -> list[JobReport]:
        return list(self.listing(run_id)[1])

    def notes(self, notes_id: str) -> list[str]:
        return [notes_id] if notes_id else []

    def rerun(self, run_id: str, job_names: list[str], failed_names: Collection[str] = ()) -> list[str]:
        red = {job.name: job.id for job in latest(self.jobs(run_id)) if job.state in (State.FAILED, State.CANCELLED)}
        started: list[str] = []
        for name in job_names:
            try:
                if name not in red:
                    raise RemoteError(f"{self.title} no longer shows the job as failed", 404)
                self.retry(red[name])
            except RemoteError as error:
                # A refused job is first in line next time, and gets its answer then.
                if started and error.is_refusal:
                    break
                raise
            started.append(name)
        return started


def latest(jobs: list[JobReport]) -> list[JobReport]:
    return list({job.name: job for job in jobs}.values())


def has_failure(jobs: list[JobReport]) -> bool:
    """Whether these jobs explain why their run failed."""
    return any(job.state in (State.FAILED, State.CANCELLED) and not job.may_fail for job in latest(jobs))


def _with_attempts(run: RunReport, jobs: list[JobReport]) -> Listing:
    tries, numbered = Counter[str](), []
    for job in jobs:
        tries[job.name] += 1
        numbered.append(replace(job, attempt=tries[job.name]))
    run = replace(run, attempt=1 + tries.total() - len(tries))
    # A run's own state may lag behind a retry.
    if run.state.is_final and any(job.state in (State.QUEUED, State.RUNNING) for job in latest(jobs)):
        run = replace(run, state=State.RUNNING)
    elif run.state == State.PASSED and any(job.state == State.FAILED and not job.may_fail for job in latest(jobs)):
        run = replace(run, state=State.FAILED)
    elif run.state == State.FAILED and not has_failure(jobs):
        numbered.append(_stand_in(run))
    return run, numbered


def _stand_in(run: RunReport) -> JobReport:
    return JobReport(
        provider=run.provider,
        id=f"{START_UP}{run.id}/{run.attempt}",
        run_id=run.id,
        attempt=run.attempt,
        workflow=run.workflow,
        name=run.workflow,
        head_sha=run.head_sha,
        state=State.FAILED,
        url=run.url,
        notes_id=ENDED.format("the pipeline failed although no job did, perhaps because of its configuration"),
        created_at=run.created_at,
        completed_at=run.updated_at,
    )
