"""Reads, starts and stops Jenkins builds. A build's id is `JOB#NUMBER`."""

import base64
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cached_property
from typing import IO, Literal

from app.core.errors import RemoteError
from app.core.settings import Settings
from app.integrations.providers.interface import Backlog, JobReport, NotOurs, Provider, ReportedTest, RunReport, State
from app.integrations.providers.jenkins import origins, payloads
from app.integrations.providers.jenkins.links import build_at, job_at, path_of
from app.integrations.providers.remote import Remote, path_below

# Jenkins does not say what a failure kept from running.
REST_OF_THE_BUILD = ("the rest of the build",)
# A Pipeline can take another node at any point, so the machine of one with a longer log is unknown.
SEARCHED_LOG_BYTES = 32 << 20
_OUTCOMES: dict[str, Literal["passed", "skipped"]] = {"PASSED": "passed", "FIXED": "passed", "SKIPPED": "skipped"}
_QUEUE_ITEM = re.compile(r"/queue/item/([0-9]{1,18})")


class Jenkins(Provider):
    name = "jenkins"
    title = "Jenkins"
    lists_past_runs = True
    reruns_by = "rebuild"

    @cached_property
    def _remote(self) -> Remote:
        return _remote(self.settings)

    @classmethod
    def owns(cls, settings: Settings, link: str) -> bool:
        return settings.jenkins_url is not None and path_below(settings.jenkins_url, link) is not None

    @classmethod
    def ping(cls, settings: Settings) -> bool:
        if settings.jenkins_url is None or cls.is_started_by_citriage:
            return False
        _remote(settings).get(payloads.Queue, "/queue/api/json", tree=payloads.QUEUE_TREE)
        return True

    def is_granted(self, job: str) -> bool:
        """Whether the operator has given this job to the repository."""
        granted = (jobs for name, jobs in self.settings.jenkins_jobs.items() if name.lower() == self.repository)
        return any(fnmatchcase(job, pattern) for jobs in granted for pattern in jobs)

    def page(self, job: str, number: int | None = None) -> str:
        return f"{self._remote.url}{path_of(job, number)}/" + ("console" if number else "")

    def follow(self, link: str, sha: str) -> tuple[RunReport, list[JobReport]] | None:
        """None until the build has ended, because only then is it known what it tested."""
        if (found := build_at(self._remote.url or "", link)) is None:
            raise NotOurs("its link names no Jenkins build")
        job, number = found
        build = self.build(job, number)
        if not build.state.is_final:
            return None
        if not self.is_granted(job):
            actions = self.job(job).actions if origins.is_multibranch(job, build) else []
            origins.check_repository(job, build, [a.object_url for a in actions if a.object_url], self.repository)
        origins.check_commit(job, build, sha)
        log = self._log(job, number) if build.is_pipeline or origins.pull_number(job) else b""
        origin = origins.origin_of(job, build, sha, log.decode(errors="replace"))
        return self._reports(job, build, sha, origin, _machine(build, log))

    def past_links(self, since: datetime) -> Iterator[tuple[str, str]]:
        """Jenkins has no search by repository, so this looks at every job that the account can read."""
        names = [""] if self.settings.jenkins_url else []
        while names:
            name = names.pop()
            path = f"{path_of(name) if name else ''}/api/json"
            item = self._remote.get(payloads.Job, path, tree=payloads.ITEM_TREE)
            names += [f"{name}/{child.name}".lstrip("/") for child in item.jobs]
            pages = [action.object_url for action in item.actions if action.object_url]
            builds = [build for build in item.builds if (build.started_at or since) >= since]
            if not any(self._is_ours(name, build, pages) for build in builds):
                continue
            if len(builds) >= payloads.RECENT_BUILDS:
                builds = self._remote.get(payloads.Job, path, tree=payloads.ALL_BUILDS_TREE).all_builds
            for build in reversed(builds):
                if (build.started_at or since) >= since and (sha := origins.commit_of(build)):
                    yield self.page(name, build.number), sha

    def download_log(self, job_id: str, file: IO[bytes], max_bytes: int) -> None:
        self._remote.download(f"{_build_path(job_id)}/consoleText", file, max_bytes)

    def notes(self, notes_id: str) -> list[str]:
        """Only a build that never started has any, and then the id is the note."""
        return notes_id.splitlines()

    def tests(self, job_id: str) -> list[ReportedTest]:
        try:
            path = f"{_build_path(job_id)}/testReport/api/json"
            report = self._remote.get(payloads.TestReport, path, tree=payloads.TESTS_TREE)
        except RemoteError as error:
            if error.status in (404, 410):
                return []
            raise
        return [_test(case) for case in report.cases]

    def rebuild(self, job_id: str, before_sending: Callable[[int], None]) -> None:
        name, _, number = job_id.rpartition("#")
        job, build = self.job(name), self.build(name, int(number))
        before_sending(job.next_build_number)
        self.start(name, build.parameters if job.parameter_names or build.parameters else None)

    def backlog(self, job_id: str) -> Backlog:
        # A Pipeline job's own `inQueue` was always false until late 2023. The queue is asked first, because what
        # leaves it between the two looks is then among the builds.
        name = job_id.rpartition("#")[0]
        is_queued, job = bool(self.queued(name)), self.job(name)
        return Backlog(job.next_build_number, is_queued, job.last_build.building)

    def machine(self, job: str, build: payloads.Build) -> str:
        """Empty if it is unknown, as a Pipeline's is until the build has ended."""
        return _machine(build, self._log(job, build.number) if build.is_pipeline and build.state.is_final else b"")

    def job(self, job: str) -> payloads.Job:
        return self._remote.get(payloads.Job, f"{path_of(job)}/api/json", tree=payloads.JOB_TREE)

    def build(self, job: str, number: int) -> payloads.Build:
        return self._remote.get(payloads.Build, f"{path_of(job, number)}/api/json", tree=payloads.BUILD_TREE)

    def recent_builds(self, job: str) -> list[payloads.Build]:
        return self._remote.get(payloads.Job, f"{path_of(job)}/api/json", tree=payloads.RECENT_TREE).builds

    def queued(self, job: str) -> list[payloads.QueueItem]:
        items = self._remote.get(payloads.Queue, "/queue/api/json", tree=payloads.QUEUE_TREE).items
        return [item for item in items if item.task.is_job and job_at(item.task.url) == job]

    def queue_item(self, queue_id: int) -> payloads.QueueItem | None:
        """None once Jenkins has forgotten it, five minutes after it left the queue."""
        try:
            return self._remote.get(payloads.QueueItem, f"/queue/item/{queue_id}/api/json")
        except RemoteError as error:
            if error.status == 404:
                return None
            raise

    def start(self, job: str, parameters: dict[str, str] | None) -> int | None:
        """Return the queue item's id, if Jenkins gives it. `parameters` is None for a job that takes none."""
        path = f"{path_of(job)}/{'build' if parameters is None else 'buildWithParameters'}"
        item = _QUEUE_ITEM.search(self._remote.post(path, data=parameters).get("location", ""))
        return int(item[1]) if item else None

    def cancel(self, queue_id: int) -> None:
        self._post_ignoring_absence(f"/queue/cancelItem?id={queue_id}")

    def stop(self, job: str, number: int, how: str = "stop") -> None:
        """`how` may be `term` or `kill` for a pipeline that does not stop."""
        self._post_ignoring_absence(f"{path_of(job, number)}/{how}")

    def _is_ours(self, job: str, build: payloads.Build, pages: list[str]) -> bool:
        try:
            origins.check_repository(job, build, pages, self.repository)
        except NotOurs:
            return self.is_granted(job)
        return True

    def _post_ignoring_absence(self, path: str) -> None:
        try:
            self._remote.post(path)
        except RemoteError as error:
            if error.status != 404:
                raise

    def _log(self, job: str, number: int) -> bytes:
        try:
            return self._remote.beginning(f"{path_of(job, number)}/consoleText", SEARCHED_LOG_BYTES)
        except RemoteError as error:
            if not error.is_refusal:
                raise
            return b""

    def _reports(
        self, job: str, build: payloads.Build, sha: str, origin: origins.Origin, machine: str
    ) -> tuple[RunReport, list[JobReport]]:
        """Builds that tested the same code are attempts of one run, in the order of their numbers."""
        number = build.number
        run = RunReport(
            provider=self.name,
            id=f"{job}@{sha}/{origin.code or number}",
            workflow=origin.project,
            attempt=number,
            state=build.state,
            event=origin.event,
            head_sha=sha,
            head_branch=origin.branch,
            head_repository_id=self.repository_id if origin.branch else None,
            head_owner=self.repository.partition("/")[0] if origin.branch else "",
            url=self.page(job, number),
            created_at=build.started_at,
            updated_at=build.ended_at,
            pull_numbers=(origin.pull_number,) if origin.pull_number else (),
        )
        execution = JobReport(
            provider=self.name,
            id=f"{job}#{number}",
            run_id=run.id,
            attempt=number,
            workflow=origin.project,
            name=origin.project,
            head_sha=sha,
            state=build.state,
            url=run.url,
            machine=machine,
            skipped_steps=REST_OF_THE_BUILD if build.state == State.FAILED and build.result != "UNSTABLE" else (),
            created_at=build.started_at,
            started_at=build.started_at,
            completed_at=build.ended_at,
            tested_base_sha=origin.base_sha,
        )
        return run, [execution]


class AutoTester(Jenkins):
    """The builds that the AutoTester starts."""

    name = "jenkins-autotester"
    lists_past_runs = False
    is_started_by_citriage = True

    @classmethod
    def owns(cls, settings: Settings, link: str) -> bool:
        return False


def _remote(settings: Settings) -> Remote:
    token = settings.jenkins_token.get_secret_value().strip() if settings.jenkins_token else ""
    basic = base64.b64encode(f"{settings.jenkins_user or ''}:{token}".encode()).decode()
    return Remote(
        Jenkins.title, settings.jenkins_url, {"Authorization": f"Basic {basic}"} if token else {}, settings.ca_file
    )


def _machine(build: payloads.Build, log: bytes) -> str:
    if build.is_pipeline:
        return origins.only_node(log.decode(errors="replace")) if len(log) < SEARCHED_LOG_BYTES else ""
    return "" if build.is_matrix else build.built_on


def _build_path(build_id: str) -> str:
    job, _, number = build_id.rpartition("#")
    if not number.isdecimal():
        raise RemoteError("The build never started", 410)
    return path_of(job, int(number))


def _test(case: payloads.Case) -> ReportedTest:
    outcome = _OUTCOMES.get(case.status)
    details = {"message": case.error_details, "details": case.error_stack_trace}
    return ReportedTest(case.class_name, case.name, outcome or "failed", seconds=case.duration, **details)
