"""A run is `PIPELINE/WORKFLOW NAME`, and its attempts are the pipeline's workflows of that name.

A job's id is `WORKFLOW ID/NAME`, because it has no number until it begins.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import IO, Literal
from urllib.parse import quote

from app.core.errors import RemoteError
from app.core.pauses import Pauses
from app.core.settings import Settings
from app.integrations.github.payloads import Payload
from app.integrations.providers.circleci import logs, payloads
from app.integrations.providers.circleci.payloads import Item, Page
from app.integrations.providers.interface import GetApi, JobReport, NotOurs, Provider, ReportedTest, RunReport, State
from app.integrations.providers.remote import Remote, path_below, repository_of, write_within

MAX_PAGES = 1000

_WORKFLOW_LINK = re.compile(r"/(?:workflows?|workflow-run)/([0-9a-f-]{36})(?:/|$)")
_JOB_LINK = re.compile(r"/((?:gh|github|circleci)/[\w-]+/(?!\.+/)[\w.-]+)/([0-9]{1,9})/?")
_FORK_BRANCH = re.compile(r"pull/([0-9]{1,9})(?:/\w+)?")
_EVENTS = {"webhook": "push", "schedule": "schedule", "scheduled_pipeline": "schedule"}
# Any other status is a failure, so that a new one is never taken for a pass.
_STATES = {
    **dict.fromkeys(("running", "failing"), State.RUNNING),
    **dict.fromkeys(("queued", "not_running"), State.QUEUED),
    **dict.fromkeys(("not_run", "blocked"), State.SKIPPED),
    **dict.fromkeys(("canceled", "retried"), State.CANCELLED),
    "on_hold": State.WAITING,
    "success": State.PASSED,
}
_OUTCOMES: dict[str, Literal["passed", "skipped"]] = {"success": "passed", "skipped": "skipped"}
_NOTES = {
    "infrastructure_fail": logs.INFRASTRUCTURE_FAILURE,
    "timedout": "The job has exceeded the maximum execution time.",
}


class CircleCI(Provider):
    name = "circleci"
    title = "CircleCI"
    lists_jobs = True
    lists_past_runs = True
    reruns_by = "attempt"

    def __init__(self, settings: Settings, repository: str, repository_id: int, github: GetApi, pauses: Pauses) -> None:
        super().__init__(settings, repository, repository_id, github, pauses)
        self._root, self._remote = settings.circleci_url, _remote(settings)
        # Many statuses, and a check, lead to one workflow.
        self._run_ids: dict[str, str] = {}
        self._followed: dict[str, tuple[RunReport, list[JobReport]]] = {}

    @classmethod
    def owns(cls, settings: Settings, link: str) -> bool:
        return settings.circleci_token is not None and _path(settings.circleci_url, link) is not None

    @classmethod
    def ping(cls, settings: Settings) -> bool:
        if settings.circleci_token is None:
            return False
        _remote(settings).get(Payload, "/v2/me")
        return True

    def follow(self, link: str, sha: str) -> tuple[RunReport, list[JobReport]] | None:
        run_id = self._run_at(_path(self._root, link) or "")
        if run_id not in self._followed:
            run = self.run(run_id)
            if run.head_sha != sha:
                raise NotOurs("CircleCI does not show the job to be of this commit")
            self._followed[run_id] = run, self.jobs(run_id)
        return self._followed[run_id]

    def past_links(self, since: datetime) -> Iterator[tuple[str, str]]:
        if self.settings.circleci_token is None:
            return
        for page in self._pages(Page[payloads.Pipeline], f"/v2/project/gh/{self.repository}/pipeline"):
            if not (recent := [pipeline for pipeline in page if (pipeline.created_at or since) >= since]):
                return
            for pipeline in recent:
                workflows = self._each(Page[payloads.Workflow], f"/v2/pipeline/{pipeline.id}/workflow")
                # A run's newest workflow brings all its attempts.
                newest = {workflow.name: workflow for workflow in sorted(workflows, key=lambda w: w.created_at)}
                yield from ((self._page(workflow), pipeline.sha) for workflow in newest.values())

    def run(self, run_id: str) -> RunReport:
        pipeline, workflows = self._pipeline(run_id), self._workflows(run_id)
        latest, fork = workflows[-1], _FORK_BRANCH.fullmatch(pipeline.branch)
        source = repository_of(pipeline.vcs.origin_repository_url) or self.repository
        is_own = source == self.repository and not fork
        return RunReport(
            provider=self.name,
            id=run_id,
            workflow=latest.name,
            attempt=len(workflows),
            state=_STATES.get(latest.status, State.FAILED),
            # CircleCI tests a pull request's head, not a merge.
            event=_EVENTS.get(pipeline.trigger.type, "api") if is_own else "pull_request_head",
            head_sha=pipeline.sha,
            head_branch=pipeline.branch,
            head_repository_id=self.repository_id if is_own else None,
            head_owner=source.partition("/")[0],
            url=self._page(latest),
            created_at=pipeline.created_at,
            updated_at=latest.stopped_at,
            pull_numbers=(int(fork[1]),) if fork else (),
            commit_message=pipeline.vcs.commit.subject,
        )

    def jobs(self, run_id: str) -> list[JobReport]:
        sha, reports, numbers = self._pipeline(run_id).sha, list[JobReport](), set[int | None]()
        for attempt, workflow in enumerate(self._workflows(run_id), 1):
            is_over, earlier = _STATES.get(workflow.status, State.FAILED).is_final, {report.name for report in reports}
            for job in self._jobs(workflow.id):
                # A rerun carries the other jobs over under their old numbers. A blocked job may yet run.
                is_carried = job.job_number is not None and job.job_number in numbers
                is_idle = _STATES.get(job.status) == State.SKIPPED and (not is_over or job.name in earlier)
                if not (is_carried or is_idle):
                    numbers.add(job.job_number)
                    reports.append(self._report(run_id, sha, attempt, workflow, job))
        return reports

    def download_log(self, job_id: str, file: IO[bytes], max_bytes: int) -> None:
        for part in logs.log_parts(self._build(self._job(job_id)), self._remote.signed):
            write_within(file, part.encode(errors="replace"), max_bytes)

    def notes(self, notes_id: str) -> list[str]:
        note = _NOTES.get(self._build(self._job(notes_id)).outcome)
        return [note] if note else []

    def tests(self, job_id: str) -> list[ReportedTest]:
        job = self._job(job_id)
        try:
            return [_test(test) for test in self._each(Page[payloads.Test], f"/v2/project/{_job_path(job)}/tests")]
        except RemoteError as error:
            if error.status in (404, 410):
                return []
            raise

    def is_time_out(self, notes: list[str]) -> bool:
        return bool(notes)

    def rerun(self, run_id: str, job_names: list[str], failed_names: Collection[str] = ()) -> list[str]:
        for workflow in reversed(self._workflows(run_id)):
            jobs = self._jobs(workflow.id)
            red = [job for job in jobs if _STATES.get(job.status, State.FAILED) in (State.FAILED, State.CANCELLED)]
            if wanted := [job for job in red if job.name in job_names]:
                # CircleCI takes one or the other, never both.
                body = {"from_failed": True} if wanted == red else {"jobs": [job.id for job in wanted]}
                self._remote.post(f"/v2/workflow/{workflow.id}/rerun", json=body)
                return [job.name for job in wanted]
        raise RemoteError("The workflow has no such failed job", 404)

    def _run_at(self, path: str) -> str:
        if match := _WORKFLOW_LINK.search(path):
            workflow_id = match[1]
        elif match := _JOB_LINK.fullmatch(path):
            details = self._remote.get(payloads.JobDetails, f"/v2/project/{match[1]}/job/{match[2]}")
            workflow_id = details.latest_workflow.id
        else:
            raise NotOurs("its link names no CircleCI job or workflow")
        if workflow_id not in self._run_ids:
            workflow = self._remote.get(payloads.Workflow, f"/v2/workflow/{workflow_id}")
            self._run_ids[workflow_id] = f"{workflow.pipeline_id}/{workflow.name}"
        return self._run_ids[workflow_id]

    def _pipeline(self, run_id: str) -> payloads.Pipeline:
        pipeline = self._remote.get(payloads.Pipeline, f"/v2/pipeline/{run_id.partition('/')[0]}")
        host, _, name = pipeline.project_slug.lower().partition("/")
        if (name if host in ("gh", "github") else repository_of(pipeline.repository_url)) != self.repository:
            raise NotOurs("CircleCI does not show the job to be this repository's")
        return pipeline

    def _workflows(self, run_id: str) -> list[payloads.Workflow]:
        """Oldest first."""
        pipeline_id, _, name = run_id.partition("/")
        workflows = self._each(Page[payloads.Workflow], f"/v2/pipeline/{pipeline_id}/workflow")
        if not (named := [workflow for workflow in workflows if workflow.name == name]):
            raise RemoteError("CircleCI does not list the workflow yet")
        return sorted(named, key=lambda workflow: workflow.created_at)

    def _jobs(self, workflow_id: str) -> list[payloads.Job]:
        return self._each(Page[payloads.Job], f"/v2/workflow/{workflow_id}/job")

    def _job(self, job_id: str) -> payloads.Job:
        workflow_id, _, name = job_id.partition("/")
        if found := [job for job in self._jobs(workflow_id) if job.name == name]:
            return found[0]
        raise RemoteError("CircleCI no longer lists the job", 410)

    def _build(self, job: payloads.Job) -> payloads.Build:
        return self._remote.get(payloads.Build, f"/v1.1/project/{_job_path(job)}")

    def _failed_steps(self, job: payloads.Job) -> tuple[str, ...]:
        try:
            return logs.failed_steps(self._build(job))
        except RemoteError as error:
            if not error.is_refusal:
                raise
            return ()

    def _each(self, model: type[Page[Item]], path: str) -> list[Item]:
        return [item for page in self._pages(model, path) for item in page]

    def _pages(self, model: type[Page[Item]], path: str) -> Iterator[list[Item]]:
        params: dict[str, str] = {}
        for _ in range(MAX_PAGES):
            page = self._remote.get(model, path, **params)
            yield page.items
            if not page.next_page_token:
                return
            params = {"page-token": page.next_page_token}
        raise RemoteError(f"CircleCI's list is longer than {MAX_PAGES} pages", 413)

    def _page(self, workflow: payloads.Workflow) -> str:
        root = self._root.replace("://circleci.com", "://app.circleci.com")
        return f"{root}/pipelines/{workflow.project_slug}/{workflow.pipeline_number}/workflows/{workflow.id}"

    def _report(self, run_id: str, sha: str, attempt: int, workflow: payloads.Workflow, job: payloads.Job) -> JobReport:
        state = _STATES.get(job.status, State.FAILED)
        return JobReport(
            provider=self.name,
            id=f"{workflow.id}/{job.name}",
            run_id=run_id,
            attempt=attempt,
            workflow=workflow.name,
            name=job.name,
            head_sha=sha,
            state=state,
            url=self._page(workflow) + (f"/jobs/{job.job_number}" if job.job_number else ""),
            failed_steps=self._failed_steps(job) if state == State.FAILED else (),
            # CircleCI leaves out the steps that a failure kept from running.
            skipped_steps=("the rest of the job",) if state == State.FAILED else (),
            notes_id=f"{workflow.id}/{job.name}",
            created_at=job.started_at or workflow.created_at,
            started_at=job.started_at,
            completed_at=job.stopped_at or workflow.stopped_at,
        )


def _remote(settings: Settings) -> Remote:
    token = settings.circleci_token.get_secret_value().strip() if settings.circleci_token else ""
    url = f"{settings.circleci_url}/api" if token else None
    return Remote(CircleCI.title, url, {"Circle-Token": token}, settings.ca_file)


def _path(root: str, link: str) -> str | None:
    return path_below(root, link) or path_below(root.replace("://", "://app.", 1), link)


def _job_path(job: payloads.Job) -> str:
    if job.job_number is None:
        raise RemoteError("The job never began", 410)
    return f"{quote(job.project_slug)}/{job.job_number}"


def _test(test: payloads.Test) -> ReportedTest:
    seconds = 0.0
    with suppress(ValueError):
        seconds = float(test.run_time)
    outcome = _OUTCOMES.get(test.result)
    return ReportedTest(test.classname, test.name, outcome or "failed", test.file, test.message, seconds=seconds)
