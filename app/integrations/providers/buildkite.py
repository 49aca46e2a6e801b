"""Buildkite. A run's id is `ORGANIZATION/PIPELINE/NUMBER`, and a job's is its run's with `/UUID`."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import IO, Annotated

from pydantic import Field

from app.core.errors import RemoteError
from app.core.pauses import Pauses
from app.core.settings import Settings
from app.integrations.github.payloads import Payload, Time
from app.integrations.providers.interface import START_UP, JobReport, NotOurs, ReportFile, RunReport, State
from app.integrations.providers.job_retries import ENDED, OWN_FAULT, REST_OF_THE_JOB, TIMED_OUT, Listing, RetriesJobs
from app.integrations.providers.remote import Remote, path_below, repository_of

Uuid = Annotated[str, Field(pattern=r"^[\w-]+$")]

_SITE = "https://buildkite.com"
_BUILD_LINK = re.compile(r"/(\w[\w-]*/\w[\w-]*)/builds/([0-9]{1,9})(?:/|$)", re.ASCII)
_NEEDED_SCOPES = ("read_builds", "read_build_logs", "read_artifacts")
_EVENTS = {"webhook": "push", "schedule": "schedule"}
# Of builds and jobs. Any other state is a failure, so that a new one is never taken for a pass.
_STATES = {
    **dict.fromkeys(("creating", "scheduled", "reserved", "assigned", "accepted"), State.QUEUED),
    **dict.fromkeys(("limiting", "limited", "platform_limiting", "platform_limited"), State.QUEUED),
    **dict.fromkeys(("running", "failing", "canceling", "timing_out"), State.RUNNING),
    **dict.fromkeys(("pending", "waiting"), State.QUEUED),
    **dict.fromkeys(("skipped", "not_run", "unblocked"), State.SKIPPED),
    "blocked": State.WAITING,
    "canceled": State.CANCELLED,
    "passed": State.PASSED,
}
_IDLE = ("pending", "waiting", "waiting_failed", "blocked", "blocked_failed", "unblocked_failed", "skipped", "broken")


class Agent(Payload):
    name: str = ""
    hostname: str = ""


class Job(Payload):
    id: Uuid
    type: str = "script"
    name: str = ""
    # A block step has this in place of a name.
    label: str = ""
    step_key: str = ""
    command: str = ""
    state: str = ""
    web_url: str = ""
    soft_failed: bool = False
    exit_status: int | None = None
    signal: str = ""
    signal_reason: str = ""
    agent: Agent = Agent()
    agent_query_rules: tuple[str, ...] = ()
    retried_in_job_id: str = ""
    # From 0.
    parallel_group_index: int = 0
    parallel_group_total: int = 1
    created_at: Time | None = None
    started_at: Time | None = None
    finished_at: Time | None = None


class ProviderSettings(Payload):
    publish_blocked_as_pending: bool = False


class SourceProvider(Payload):
    settings: ProviderSettings = ProviderSettings()


class Pipeline(Payload):
    repository: str = ""
    provider: SourceProvider = SourceProvider()


class PullRequest(Payload):
    id: Annotated[int, Field(ge=0, lt=2**31)] = 0
    repository: str = ""


class Build(Payload):
    state: str = ""
    blocked: bool = False
    web_url: str = ""
    commit: str = ""
    branch: str = ""
    message: str = ""
    source: str = ""
    pull_request: PullRequest = PullRequest()
    pipeline: Pipeline = Pipeline()
    jobs: tuple[Job, ...] = ()
    created_at: Time | None = None


class Artifact(Payload):
    id: Uuid
    state: str = ""
    path: str = ""
    file_size: int = 0


class AccessToken(Payload):
    scopes: tuple[str, ...] = ()


class Buildkite(RetriesJobs):
    name = "buildkite"
    title = "Buildkite"
    lists_past_runs = True
    has_report_files = True
    # A token has 50 requests a minute, and a build may set two statuses for each of its jobs.
    seconds_between_looks = 30

    @classmethod
    def owns(cls, settings: Settings, link: str) -> bool:
        return settings.buildkite_token is not None and _path(settings, link) is not None

    @classmethod
    def is_one_of_many(cls, link: str) -> bool:
        return "#" in link or "jid=" in link

    @classmethod
    def ping(cls, settings: Settings) -> bool:
        if settings.buildkite_token is None:
            return False
        scopes = _remote(settings).get(AccessToken, "/access-token").scopes
        if missing := [scope for scope in _NEEDED_SCOPES if scope not in scopes]:
            raise RemoteError(f"Buildkite's token lacks {' and '.join(missing)}", 403)
        return True

    def follow(self, link: str, sha: str) -> Listing:
        if not (match := _BUILD_LINK.match(_path(self.settings, link) or "")):
            raise NotOurs("its link names no Buildkite build")
        return self.listing(f"{match[1].lower()}/{int(match[2])}", sha)

    def past_links(self, since: datetime) -> Iterator[tuple[str, str]]:
        if self.settings.buildkite_token is None:
            return
        since_then = {"created_from": since.isoformat(timespec="seconds"), "exclude_jobs": "true"}
        for build in self._remote.each(Build, "/builds", since_then, is_patient=True):
            # The commit is "HEAD" until a job has checked it out.
            if repository_of(build.pipeline.repository) == self.repository and build.commit != "HEAD":
                yield build.web_url, build.commit

    def read(self, run_id: str) -> Listing:
        build = self._remote.get(Build, _api_path(run_id), include_retried_jobs="true")
        if repository_of(build.pipeline.repository) != self.repository:
            raise NotOurs("Buildkite does not show the job to be this repository's")
        run = self._run(run_id, build)
        return run, [_report(run, name, job) for name, job in _named_tries(build.jobs) if _is_listed(job, run)]

    def retry(self, job_id: str) -> None:
        self._remote.put(f"{_api_path(job_id.removeprefix(START_UP))}/retry")

    def download_log(self, job_id: str, file: IO[bytes], max_bytes: int) -> None:
        if job_id.startswith(START_UP):
            raise RemoteError("No job ran", 410)
        self._remote.download(f"{_api_path(job_id)}/log.txt", file, max_bytes)

    def report_files(self, job_id: str) -> list[ReportFile]:
        if job_id.startswith(START_UP):
            return []
        path = f"{_api_path(job_id)}/artifacts"
        stored = (artifact for artifact in self._remote.each(Artifact, path) if artifact.state == "finished")
        return [ReportFile(f"{path}/{artifact.id}", artifact.path, artifact.file_size) for artifact in stored]

    def download_report(self, file_id: str, file: IO[bytes], max_bytes: int) -> None:
        self._remote.download_redirected(f"{file_id}/download", file, max_bytes)

    @cached_property
    def _remote(self) -> Remote:
        return _remote(self.settings, self.pauses)

    def _run(self, run_id: str, build: Build) -> RunReport:
        pull = build.pull_request
        # A pipeline may put the owner before a fork's branch.
        owner, _, branch = build.branch.rpartition(":")
        event = "merge_group" if branch.startswith("gh-readonly-queue/") else _EVENTS.get(build.source, "api")
        is_own = not (pull.id or owner)
        # Not the build's own `finished_at`, which would go back if someone unblocks it.
        times = [time for job in build.jobs for time in (job.created_at, job.started_at, job.finished_at)]
        return RunReport(
            provider=self.name,
            id=run_id,
            workflow=run_id.rpartition("/")[0],
            attempt=1,
            state=State.WAITING if _awaits_a_person(build) else _STATES.get(build.state, State.FAILED),
            event=event if is_own else "pull_request_head",
            head_sha=build.commit,
            head_branch=branch,
            head_repository_id=self.repository_id if is_own else None,
            head_owner=owner or (repository_of(pull.repository) or self.repository).partition("/")[0],
            url=build.web_url,
            created_at=build.created_at,
            updated_at=max(filter(None, (build.created_at, *times)), default=None),
            pull_numbers=(pull.id,) if pull.id else (),
            commit_message=build.message,
        )


def _remote(settings: Settings, pauses: Pauses | None = None) -> Remote:
    token = settings.buildkite_token.get_secret_value().strip() if settings.buildkite_token else ""
    url = f"{_api_root(settings)}/v2" if token else None
    return Remote(Buildkite.title, url, {"Authorization": f"Bearer {token}"}, settings.ca_file, pauses)


def _api_root(settings: Settings) -> str:
    return settings.buildkite_api_url.removesuffix("/v2")


def _path(settings: Settings, link: str) -> str | None:
    return path_below(_SITE, link) or path_below(_api_root(settings), link)


def _api_path(run_or_job_id: str) -> str:
    organization, pipeline, number, *job = run_or_job_id.split("/")
    return f"/organizations/{organization}/pipelines/{pipeline}/builds/{number}" + "".join(f"/jobs/{j}" for j in job)


def _awaits_a_person(build: Build) -> bool:
    """A blocked build keeps the state that its block step asks for. If that is "passed", the step is optional."""
    is_busy = any(job.state not in _IDLE and not _state(job).is_final for job in build.jobs)
    is_optional = build.state == "passed" and not build.pipeline.provider.settings.publish_blocked_as_pending
    return build.blocked and build.state in ("passed", "running") and not (is_busy or is_optional)


def _state(job: Job) -> State:
    return State.FAILED if job.soft_failed else _STATES.get(job.state, State.FAILED)


def _is_listed(job: Job, run: RunReport) -> bool:
    if job.type == "manual":
        return job.state == "unblocked" or (job.state == "blocked" and run.state == State.WAITING)
    return job.type != "waiter" and job.state not in _IDLE


def _named_tries(jobs: tuple[Job, ...]) -> Iterator[tuple[str, Job]]:
    """A job that was retried is followed by its retry. Steps may share a label, so later ones get a number."""
    by_id, retries, taken = {job.id: job for job in jobs}, {job.retried_in_job_id for job in jobs}, Counter[str]()
    firsts = [job for job in jobs if job.id not in retries]
    for first in sorted(firsts, key=lambda job: job.created_at.timestamp() if job.created_at else float("inf")):
        name = (first.name or first.label or first.step_key or first.command.strip() or first.type).splitlines()[0]
        if first.parallel_group_total > 1:
            name += f" (shard {first.parallel_group_index + 1}/{first.parallel_group_total})"
        taken[name] += 1
        job = by_id.pop(first.id, None)
        while job:
            yield name if taken[name] == 1 else f"{name} (no.{taken[name]})", job
            job = by_id.pop(job.retried_in_job_id, None)


def _report(run: RunReport, name: str, job: Job) -> JobReport:
    state = _state(job)
    return JobReport(
        provider=run.provider,
        id=f"{START_UP if job.type == 'trigger' else ''}{run.id}/{job.id}",
        run_id=run.id,
        attempt=1,
        workflow=run.workflow,
        name=name,
        head_sha=run.head_sha,
        state=state,
        url=job.web_url or run.url,
        machine=job.agent.hostname or job.agent.name,
        labels=job.agent_query_rules,
        skipped_steps=REST_OF_THE_JOB if state == State.FAILED else (),
        notes_id=_note(job) if state == State.FAILED else "",
        created_at=job.created_at,
        started_at=job.started_at,
        completed_at=job.finished_at,
        may_fail=job.soft_failed,
    )


def _note(job: Job) -> str:
    """Why it failed, unless its own command did. A job can starve its agent, or ask for a queue that has none."""
    if job.type == "trigger":
        return ENDED.format("the build that it triggers failed or could not start")
    if job.state == "timed_out":
        return TIMED_OUT
    if job.state == "expired":
        return ENDED.format("no agent took it in time")
    if job.signal_reason == "agent_stop":
        return OWN_FAULT.format("its agent was stopped")
    if job.signal_reason or job.signal:
        return ENDED.format(re.sub(r"\W+", " ", job.signal_reason or job.signal).replace("_", " "))
    return ENDED.format("its agent was lost") if job.exit_status == -1 else ""
