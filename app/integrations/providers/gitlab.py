"""GitLab CI, for a project that mirrors the repository.

A run is a pipeline with its child pipelines. Its id is `PROJECT/PIPELINE`, and a job's is `PROJECT/PIPELINE/JOB` with
the pipeline that it is in.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import IO, Literal
from urllib.parse import quote

from app.core.errors import RemoteError
from app.core.pauses import Pauses
from app.core.settings import PREFIX, Settings
from app.integrations.github.payloads import Id, Payload, Time
from app.integrations.providers.interface import START_UP, JobReport, NotOurs, ReportedTest, RunReport, State
from app.integrations.providers.job_retries import (
    ENDED,
    OWN_FAULT,
    REST_OF_THE_JOB,
    TIMED_OUT,
    Listing,
    RetriesJobs,
    has_failure,
)
from app.integrations.providers.remote import Remote, path_below, repository_of

_LINK = re.compile(r"/((?:\.?\w[\w.-]*/){2,21}?)(?:-/)?(pipelines|jobs)/([0-9]{1,18})(?:/\w*)?", re.ASCII)
# What mirroring bots call the branch for a fork's pull request.
_PULL_BRANCH = re.compile(r"(?i)(?:pr|pull|pull-request)[-/]?([0-9]{1,9})(?![0-9])")
# GitLab adds these to the name of a parallel job, and leaves them out of its test suite's.
_SHARD = re.compile(r"(?:[\s:]+(?:\[.*\]|\d+[\s:/\\]+\d+)){1,3}$")
_EVENTS = {"push": "push", "schedule": "schedule", "external_pull_request_event": "pull_request_head"}
# Of pipelines and jobs. Any other status is a failure, so that a new one is never taken for a pass.
_STATES = {
    **dict.fromkeys(("created", "scheduled", "waiting_for_resource", "waiting_for_callback"), State.QUEUED),
    **dict.fromkeys(("preparing", "pending"), State.QUEUED),
    **dict.fromkeys(("running", "canceling"), State.RUNNING),
    "manual": State.WAITING,
    "success": State.PASSED,
    "canceled": State.CANCELLED,
    "skipped": State.SKIPPED,
}
_OUTCOMES: dict[str, Literal["passed", "skipped"]] = {"success": "passed", "skipped": "skipped"}
# Failure reasons that no pull request can bring about. It can pick tags that no runner has, or make a job hang.
_OWN_FAULTS = ("scheduler_failure", "ci_quota_exceeded", "runner_interrupted", "stuck_pending_with_matching_runners")
_TIME_OUTS = ("job_execution_timeout", "job_execution_server_timeout", "server_timeout_running")
# A job's own image or services can cause these, so the runner's message in the log decides.
_RUNNER_FAULTS = ("runner_system_failure", "runner_external_dependency_failure")


class Project(Payload):
    id: Id
    path_with_namespace: str
    # Only maintainers see it.
    import_url: str = ""


class Pipeline(Payload):
    id: Id
    project_id: Id = 0
    sha: str = ""
    ref: str = ""
    status: str = ""
    source: str = ""
    web_url: str = ""
    created_at: Time | None = None
    updated_at: Time | None = None


class Commit(Payload):
    message: str = ""


class Runner(Payload):
    id: int = 0
    description: str = ""


class RunnerManager(Payload):
    system_id: str = ""


class Artifact(Payload):
    file_type: str = ""


class Job(Payload):
    id: Id
    name: str
    status: str = ""
    allow_failure: bool = False
    failure_reason: str = ""
    web_url: str = ""
    pipeline: Pipeline | None = None
    commit: Commit = Commit()
    runner: Runner | None = None
    runner_manager: RunnerManager = RunnerManager()
    tag_list: tuple[str, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    created_at: Time | None = None
    started_at: Time | None = None
    finished_at: Time | None = None

    @property
    def has_test_report(self) -> bool:
        return any(artifact.file_type == "junit" for artifact in self.artifacts)


class Bridge(Job):
    """A job that triggers a pipeline."""

    downstream_pipeline: Pipeline | None = None


class Case(Payload):
    status: str = ""
    name: str = ""
    classname: str = ""
    file: str = ""
    execution_time: float = 0
    system_output: str = ""
    stack_trace: str = ""


class Suite(Payload):
    name: str = ""
    suite_error: str = ""
    test_cases: tuple[Case, ...] = ()


class Report(Payload):
    test_suites: tuple[Suite, ...] = ()


class GitLab(RetriesJobs):
    name = "gitlab"
    title = "GitLab"
    lists_past_runs = True
    seconds_between_looks = 10

    @classmethod
    def owns(cls, settings: Settings, link: str) -> bool:
        return settings.gitlab_token is not None and _path(settings, link) is not None

    @classmethod
    def is_one_of_many(cls, link: str) -> bool:
        return "/jobs/" in link

    @classmethod
    def ping(cls, settings: Settings) -> bool:
        if not (settings.gitlab_url or settings.gitlab_token):
            return False
        _remote(settings).get(Payload, "/user")
        return True

    def follow(self, link: str, sha: str) -> Listing:
        if not (match := _LINK.fullmatch(_path(self.settings, link) or "")):
            raise NotOurs("its link names no GitLab pipeline or job")
        project, number = self._project(match[1].removesuffix("/")), int(match[3])
        if not self._is_ours(project):
            raise NotOurs(f"GitLab does not show the job to be this repository's (see {PREFIX}GITLAB_PROJECTS)")
        if match[2] == "jobs" and (pipeline := self._remote.get(Job, f"/projects/{project.id}/jobs/{number}").pipeline):
            number = pipeline.id
        return self.listing(f"{project.id}/{self._root_of(project.id, number, sha)}", sha)

    def past_links(self, since: datetime) -> Iterator[tuple[str, str]]:
        if self._remote.url is None:
            return
        if self._granted is None:
            alike = {"membership": "true", "search": self.repository.partition("/")[2]}
            projects = list(filter(self._is_ours, self._remote.each(Project, "/projects", alike)))
            with suppress(RemoteError):
                projects = projects or list(filter(self._is_ours, [self._project(self.repository)]))
        else:
            projects = [self._project(path) for path in self._granted]
        if not projects:
            raise RemoteError(f"no project mirrors it; see {PREFIX}GITLAB_PROJECTS", 404)
        for project in projects:
            since_then = {"updated_after": since.isoformat(timespec="seconds")}
            for found in self._remote.each(Pipeline, f"/projects/{project.id}/pipelines", since_then, is_patient=True):
                yield found.web_url, found.sha

    def read(self, run_id: str) -> Listing:
        project, number = map(int, run_id.split("/"))
        root = self._pipeline(project, number)
        family = list(self._family(project, root))
        # A parent need not wait for its children.
        states = [_STATES.get(pipeline.status, State.FAILED) for pipeline in family]
        pull, link = _PULL_BRANCH.match(root.ref), _LINK.fullmatch(_path(self.settings, root.web_url) or "")
        event = "merge_group" if root.ref.startswith("gh-readonly-queue/") else _EVENTS.get(root.source, "api")
        run = RunReport(
            provider=self.name,
            id=run_id,
            workflow=link[1].removesuffix("/") if link else str(project),
            attempt=1,
            state=next((state for state in states if not state.is_final), states[0]),
            event=event,
            head_sha=root.sha,
            head_branch=root.ref,
            head_repository_id=self.repository_id,
            head_owner=self.repository.partition("/")[0],
            url=root.web_url,
            created_at=root.created_at,
            updated_at=max(filter(None, (pipeline.updated_at for pipeline in family)), default=None),
            pull_numbers=(int(pull[1]),) if pull else (),
            commit_message=next((job.commit.message for job in self._jobs(project, number)), ""),
        )
        return run, self._reports(run, project, root)

    def retry(self, job_id: str) -> None:
        project, _, job = _numbers(job_id)
        self._remote.post(f"/projects/{project}/jobs/{job}/retry")

    def download_log(self, job_id: str, file: IO[bytes], max_bytes: int) -> None:
        if not job_id.startswith(START_UP):
            project, _, job = _numbers(job_id)
            self._remote.download(f"/projects/{project}/jobs/{job}/trace", file, max_bytes)
        if not file.tell():
            # GitLab answers with an empty log for a job that never ran, or whose log was erased.
            raise RemoteError("The job has no log", 410)

    def tests(self, job_id: str) -> list[ReportedTest]:
        if job_id.startswith(START_UP):
            return []
        project, pipeline, number = _numbers(job_id)
        jobs = self._jobs(project, pipeline)
        # The pipeline's report has only each job's last try.
        job = next((job for job in {job.name: job for job in jobs}.values() if job.id == number), None)
        if job is None or not job.has_test_report:
            return []
        suite = self._suite(project, pipeline, job.name)
        tests = [_test(case) for case in suite.test_cases]
        shards = [other for other in jobs if other.name != job.name and _SHARD.sub("", other.name) == suite.name]
        if not any(shard.status == "failed" and shard.has_test_report for shard in shards):
            return tests
        # The shards share one suite, and nothing says which of them a failed test ran in.
        return [test for test in tests if test.outcome != "failed"] if job.status == "success" else []

    @cached_property
    def _remote(self) -> Remote:
        return _remote(self.settings, self.pauses)

    @cached_property
    def _granted(self) -> list[str] | None:
        granted = {name.lower(): paths for name, paths in self.settings.gitlab_projects.items()}.get(self.repository)
        return None if granted is None else [path.lower() for path in granted]

    def _is_ours(self, project: Project) -> bool:
        path = project.path_with_namespace.lower()
        if self._granted is not None:
            return path in self._granted
        return (repository_of(project.import_url) if project.import_url else path) == self.repository

    def _project(self, path: str) -> Project:
        return self.remembered(("project", path), lambda: self._remote.get(Project, f"/projects/{quote(path, '')}"))

    def _pipeline(self, project: int, number: int) -> Pipeline:
        path = f"/projects/{project}/pipelines/{number}"
        return self.remembered(path, lambda: self._remote.get(Pipeline, path))

    def _jobs(self, project: int, pipeline: int, kind: type[Job] = Job) -> list[Job]:
        """Oldest first. A job that is created meanwhile moves another to the next page, which then lists it again."""
        path = f"/projects/{project}/pipelines/{pipeline}/{'bridges' if kind is Bridge else 'jobs'}"
        found = self.remembered(path, lambda: list(self._remote.each(kind, path, {"include_retried": "true"})))
        return sorted({job.id: job for job in found}.values(), key=lambda job: job.id)

    def _family(self, project: int, pipeline: Pipeline) -> Iterator[Pipeline]:
        yield pipeline
        for bridge in self._jobs(project, pipeline.id, Bridge):
            if child := _child(project, pipeline, bridge):
                yield from self._family(project, child)

    def _root_of(self, project: int, number: int, sha: str) -> int:
        """A child pipeline sets a status of its own, but does not name its parent."""
        pipeline = self._pipeline(project, number)
        if pipeline.source != "parent_pipeline" or pipeline.sha != sha:
            return number
        for root in self._remote.each(Pipeline, f"/projects/{project}/pipelines", {"sha": sha}):
            if root.source != "parent_pipeline" and any(each.id == number for each in self._family(project, root)):
                return root.id
        raise RemoteError("GitLab does not list the pipeline's parent yet")

    def _reports(
        self, run: RunReport, project: int, pipeline: Pipeline, prefix: str = "", may_fail: bool = False
    ) -> list[JobReport]:
        reports, seen = list[JobReport](), set[str]()
        for job in self._jobs(project, pipeline.id) + self._jobs(project, pipeline.id, Bridge):
            name, allowed, is_retry = prefix + job.name, may_fail or job.allow_failure, job.name in seen
            seen.add(job.name)
            status = job.status
            if child := _child(project, pipeline, job):
                below = self._reports(run, project, child, f"{name} / ", allowed)
                reports += below
                # A child's jobs speak for their trigger job, unless the child failed without them.
                if "failed" not in (status, child.status) or has_failure(below) or (allowed and below):
                    continue
                status = "failed"
            is_idle = status in ("created", "scheduled", "skipped") or (status == "manual" and job.allow_failure)
            if is_retry or not is_idle:
                reports.append(_report(run, f"{project}/{pipeline.id}/{job.id}", name, job, status, allowed))
        return reports

    def _suite(self, project: int, pipeline: int, name: str) -> Suite:
        path = f"/projects/{project}/pipelines/{pipeline}/test_report"
        suites = {
            suite.name: suite for suite in self.remembered(path, lambda: self._remote.get(Report, path)).test_suites
        }
        if (suite := suites.get(name) or suites.get(_SHARD.sub("", name))) is None:
            # GitLab keeps its answer for two minutes.
            raise RemoteError("GitLab's test report does not have the job yet")
        if suite.suite_error:
            raise RemoteError("GitLab could not parse the job's test report", 422)
        return suite


def _remote(settings: Settings, pauses: Pauses | None = None) -> Remote:
    token = settings.gitlab_token.get_secret_value().strip() if settings.gitlab_token else ""
    url = f"{settings.gitlab_url}/api/v4" if token and settings.gitlab_url else None
    return Remote(GitLab.title, url, {"PRIVATE-TOKEN": token}, settings.ca_file, pauses)


def _path(settings: Settings, link: str) -> str | None:
    return path_below(settings.gitlab_url, link) if settings.gitlab_url else None


def _numbers(job_id: str) -> tuple[int, int, int]:
    project, pipeline, job = map(int, job_id.removeprefix(START_UP).split("/"))
    return project, pipeline, job


def _child(project: int, parent: Pipeline, job: Job) -> Pipeline | None:
    """A pipeline of another project or commit is not this repository's to read."""
    below = job.downstream_pipeline if isinstance(job, Bridge) else None
    is_child = below and below.source == "parent_pipeline" and below.id > parent.id
    return below if below and is_child and (below.project_id, below.sha) == (project, parent.sha) else None


def _report(run: RunReport, job_id: str, name: str, job: Job, status: str, may_fail: bool) -> JobReport:
    state = _STATES.get(status, State.FAILED)
    has_failed, runner = state == State.FAILED, job.runner
    return JobReport(
        provider=run.provider,
        id=f"{START_UP}{job_id}" if isinstance(job, Bridge) else job_id,
        run_id=run.id,
        attempt=1,
        workflow=run.workflow,
        name=name,
        head_sha=run.head_sha,
        state=State.SKIPPED if state == State.CANCELLED and may_fail else state,
        url=job.web_url or run.url,
        # Many machines can be registered as one runner.
        machine=f"{runner.description or runner.id} {job.runner_manager.system_id}".strip() if runner else "",
        labels=job.tag_list,
        # With a failed step, the note is read only if there is no log.
        failed_steps=("GitLab Runner",) if job.failure_reason in _RUNNER_FAULTS else (),
        skipped_steps=REST_OF_THE_JOB if has_failed else (),
        notes_id=_note(job) if has_failed else "",
        created_at=job.created_at,
        started_at=job.started_at,
        completed_at=job.finished_at,
        may_fail=may_fail,
    )


def _note(job: Job) -> str:
    """Why it failed, unless its own script did."""
    reason = job.failure_reason
    if isinstance(job, Bridge):
        return ENDED.format("the pipeline that it triggers failed or could not start")
    if reason in _TIME_OUTS:
        return TIMED_OUT
    words = re.sub(r"[\W_]+", " ", reason)
    if reason in _OWN_FAULTS + _RUNNER_FAULTS:
        return OWN_FAULT.format(words)
    return "" if reason in ("script_failure", "") else ENDED.format(words)


def _test(case: Case) -> ReportedTest:
    outcome, details = _OUTCOMES.get(case.status), case.system_output or case.stack_trace
    return ReportedTest(case.classname, case.name, outcome or "failed", case.file, "", details, case.execution_time)
