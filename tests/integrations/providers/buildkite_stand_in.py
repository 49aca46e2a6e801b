"""A stand-in for Buildkite. Its replies follow the REST API's documentation, and its logs the agent's source."""

import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from uuid import uuid4

from app.cli.demo.github.people import Repo
from app.cli.demo.github.routing import Reply
from app.cli.demo.loopback import Loopback
from tests.integrations.providers.replies import found, millisecond_stamp, numbered_page, where_from

SITE = "https://buildkite.com"
REQUESTS_A_MINUTE = 50
_BUILD = r"/v2/organizations/([\w-]+)/pipelines/([\w-]+)/builds/(\d+)"
_RED = ("failed", "timed_out", "expired")
_BUSY = ("scheduled", "running")


def agent_log(output, ending=""):
    """As the agent writes it: in a terminal, with a time before each line."""
    prompt = "\x1b[90m$\x1b[0m "
    text = (
        f"~~~ Running global environment hook\n{prompt}/etc/buildkite-agent/hooks/environment\n"
        f"~~~ Preparing working directory\n{prompt}cd /var/lib/buildkite-agent/builds/gpu-1/example/solver\n"
        f"{prompt}git clean -ffxdq\n~~~ Running commands\n{prompt}./ci/run.sh\n--- :hammer: Build\n"
        f"+++ :pytest: Test\n{output.rstrip()}\n{ending}"
    )
    return "".join(f"\x1b_bk;t={1767225600000 + n}\x07{line}\r\n" for n, line in enumerate(text.splitlines()))


def failed_command(status=1):
    return (
        f"\x1b[31m🚨 Error: The command exited with status {status}\x1b[0m\n^^^ +++\n^^^ +++\n"
        f"user command error: exit status {status}\n"
        "~~~ Running global pre-exit hook\n\x1b[90m$\x1b[0m /etc/buildkite-agent/hooks/pre-exit\n"
        "Error response from daemon: No such container: buildkite-gpu-1\n"
    )


INTERRUPTED = "\x1b[90m# Received cancellation signal, interrupting\x1b[0m\n" + failed_command(-1)


@dataclass(eq=False)
class Job:
    name: str
    created_at: datetime
    state: str = "running"
    type: str = "script"
    id: str = field(default_factory=lambda: str(uuid4()))
    log: str | None = ""
    # By path.
    artifacts: dict = field(default_factory=dict)
    finished_at: datetime | None = None
    retried_in_job_id: str | None = None
    allows_retry: bool = True
    # The API's further fields, such as `exit_status` and `parallel_group_index`.
    fields: dict = field(default_factory=dict)


@dataclass(eq=False)
class Build:
    repo: Repo
    pipeline: str
    number: int
    sha: str
    branch: str
    pull_request: dict | None
    created_at: datetime
    source: str = "webhook"
    jobs: list = field(default_factory=list)
    # What a block step asks for: "passed", "running" or "failed".
    blocked_state: str = "passed"
    publish_blocked_as_pending: bool = False
    sets_a_status_for_each_job: bool = False
    _told: str = ""

    @property
    def url(self):
        return f"{SITE}/{self.pipeline}/builds/{self.number}"

    @property
    def current(self):
        return [job for job in self.jobs if not job.retried_in_job_id]

    @property
    def is_blocked(self):
        states = [job.state for job in self.current if job.type != "waiter"]
        return "blocked" in states and set(states) <= {"blocked", "passed", "unblocked"}

    @property
    def state(self):
        states = [job.state for job in self.current if not job.fields.get("soft_failed")]
        is_red = any(state in _RED for state in states)
        if any(state in _BUSY for state in states):
            return "failing" if is_red else "running"
        if is_red or "canceled" in states:
            return "failed" if is_red else "canceled"
        return self.blocked_state if self.is_blocked else "passed"

    def job(self, job):
        return job if isinstance(job, Job) else next(each for each in self.current if each.name == job)

    def add(self, name, state="running", type="script", **fields):
        self.jobs.append(job := Job(name, self.repo.hub.tick(), state, type, fields=fields))
        self.tell(job)
        return job

    def end(self, job, state, log=None, **fields):
        job = self.job(job)
        job.state, job.log, job.finished_at = state, log, self.repo.hub.tick()
        job.fields |= fields
        for waiting in [each for each in self.jobs if each.state in ("waiting", "waiting_failed")]:
            waiting.state = {"failed": "waiting_failed", "passed": "running"}.get(self.state, "waiting")
        return self.tell(job)

    def fail(self, job, output, **fields):
        return self.end(job, "failed", agent_log(output, failed_command()), exit_status=1, **fields)

    def succeed(self, *jobs):
        for job in jobs or [job for job in self.current if job.state in _BUSY]:
            self.end(job, "passed", agent_log("All passed"), exit_status=0)
        return self

    def retry(self, job, retry_type="automatic"):
        job = self.job(job)
        kept = {name: value for name, value in job.fields.items() if name.startswith("parallel")}
        job.fields["retry_type"], job.retried_in_job_id = retry_type, "soon"
        again = self.add(job.name, "scheduled", job.type, retries_count=job.fields.get("retries_count", 0) + 1, **kept)
        job.retried_in_job_id = again.id
        return again

    def tell(self, job):
        context = f"buildkite/{self.pipeline.partition('/')[2]}"
        if self.sets_a_status_for_each_job:
            state = "pending" if job.state in _BUSY else "success" if job.state == "passed" else "failure"
            self.repo.set_status(self.sha, f"{context}/{job.name}", state, f"{self.url}#{job.id}")
        state = {"passed": "success", "running": "pending", "failing": "pending"}.get(self.state, "failure")
        state = "pending" if self.is_blocked and self.publish_blocked_as_pending else state
        if state != self._told:
            self._told = state
            self.repo.set_status(self.sha, context, state, self.url)
        return self


class Storage(Loopback):
    def __init__(self, hub):
        super().__init__(hub)
        self.files = {}

    def answer(self, call):
        return Reply(200, self.files[call.path]) if call.path in self.files else Reply(403)


class BuildkiteStandIn(Loopback):
    def __init__(self, hub):
        super().__init__(hub)
        self.storage, self.builds = Storage(hub), []
        self.settings = {"buildkite_api_url": self.origin, "buildkite_token": f"bkua_{secrets.token_hex(20)}"}
        self.scopes = ["read_builds", "read_build_logs", "read_artifacts", "write_builds"]
        self.refused = 0
        self._window, self._used = 0, 0

    def __enter__(self):
        self.storage.__enter__()
        return super().__enter__()

    def __exit__(self, *_):
        self.storage.__exit__()
        super().__exit__()

    def start(self, on, *jobs, **options):
        """On a pull request's head, or on the default branch."""
        repo, sha, branch, fork = where_from(on)
        pull = None
        if on is not repo:
            source = f"{self.hub.shapes.web}/{on.state.head_repository.full_name}.git"
            pull = {"id": str(on.number), "base": on.state.base_branch, "repository": source}
        branch = f"{fork}:{branch}" if fork else branch
        build = Build(repo, repo.state.full_name, len(self.builds) + 1, sha, branch, pull, self.hub.tick(), **options)
        self.builds.append(build)
        for name in jobs:
            build.add(name)
        return build

    def answer(self, call):
        if call.headers.get("Authorization") != f"Bearer {self.settings['buildkite_token']}":
            return Reply(401, {"message": "Authentication required."})
        self._count_request()
        if call.path == "/v2/access-token":
            return Reply(200, {"uuid": str(uuid4()), "scopes": self.scopes})
        if call.path == "/v2/builds":
            since = datetime.fromisoformat(call.query["created_from"])
            builds = [self._build(build, call) for build in reversed(self.builds) if build.created_at >= since]
            return numbered_page(self.origin, call, builds)
        match = found(re.fullmatch(rf"{_BUILD}(?:/jobs/([\w-]+)(/.*))?", call.path))
        build = found(
            next((b for b in self.builds if b.url == f"{SITE}/{match[1]}/{match[2]}/builds/{match[3]}"), None)
        )
        if match[4] is None:
            return Reply(200, self._build(build, call))
        return self._about_job(call, build, found(next((j for j in build.jobs if j.id == match[4]), None)), match[5])

    def _count_request(self):
        window, second = divmod(int(self.hub.clock.now().timestamp()), 60)
        self._window, self._used = window, self._used + 1 if window == self._window else 1
        if self._used > REQUESTS_A_MINUTE:
            self.refused += 1
            headers = {"RateLimit-Remaining": "0", "RateLimit-Limit": "50", "RateLimit-Reset": str(60 - second)}
            raise Reply(429, {"scope": "user", "limit": 50, "current": self._used, "reset": 60 - second}, headers)

    def _about_job(self, call, build, job, rest):
        if (call.method, rest) == ("PUT", "/retry"):
            if job.state not in (*_RED, "canceled") or job.retried_in_job_id or not job.allows_retry:
                return Reply(400, {"message": "Only failed, timed out or canceled jobs can be retried"})
            return Reply(200, self._job(build, build.retry(job, "manual")))
        if rest == "/log.txt":
            return Reply(200, found(job.log))
        paths = {f"{job.id[:30]}{number:06}": path for number, path in enumerate(job.artifacts)}
        if rest == "/artifacts":
            return numbered_page(self.origin, call, [_artifact(job, *each) for each in paths.items()])
        artifact = found(re.fullmatch(r"/artifacts/([\w-]+)/download", rest))[1]
        self.storage.files[f"/{artifact}"] = job.artifacts[found(paths.get(artifact))]
        link = f"{self.storage.origin}/{artifact}?Expires=60&Signature={secrets.token_hex(8)}"
        return Reply(302, {"url": link}, {"Location": link})

    def _build(self, build, call):
        jobs = build.jobs if call.query.get("include_retried_jobs") == "true" else build.current
        ended = [job.finished_at for job in build.jobs if job.finished_at and build.state not in ("running", "failing")]
        settings = {"publish_commit_status": True, "publish_blocked_as_pending": build.publish_blocked_as_pending}
        return {
            "web_url": build.url,
            "number": build.number,
            "state": build.state,
            "blocked": build.is_blocked,
            "message": build.repo.state.commits[build.sha].message if build.sha in build.repo.state.commits else None,
            "commit": build.sha,
            "branch": build.branch,
            "source": build.source,
            **({} if call.query.get("exclude_jobs") else {"jobs": [self._job(build, job) for job in jobs]}),
            "created_at": millisecond_stamp(build.created_at),
            "finished_at": millisecond_stamp(max(ended, default=None)),
            "pull_request": build.pull_request,
            "rebuilt_from": None,
            "pipeline": {
                "slug": build.pipeline.partition("/")[2],
                "repository": f"git@github.com:{build.repo.state.full_name}.git",
                "provider": {"id": "github", "settings": settings},
            },
        }

    def _job(self, build, job):
        if job.type == "waiter":
            return {"id": job.id, "type": "waiter"}
        if job.type == "manual":
            return {"id": job.id, "type": "manual", "label": job.name, "state": job.state, "web_url": None}
        has_begun = job.type == "script" and job.state in ("running", "passed", "failed", "timed_out")
        return {
            "id": job.id,
            "type": job.type,
            "name": job.name,
            "step_key": None,
            "agent_query_rules": ["queue=gpu"],
            "state": job.state,
            "web_url": f"{build.url}#{job.id}",
            "command": "./ci/run.sh",
            "soft_failed": False,
            "exit_status": None,
            "agent": {"name": f"gpu-{job.id[:4]}-1", "hostname": f"gpu-{job.id[:4]}"} if has_begun else None,
            "created_at": millisecond_stamp(job.created_at),
            "started_at": millisecond_stamp(job.created_at if has_begun else None),
            "finished_at": millisecond_stamp(job.finished_at),
            "retried": bool(job.retried_in_job_id),
            "retried_in_job_id": job.retried_in_job_id,
            "retries_count": None,
            "retry_type": None,
            "parallel_group_index": None,
            "parallel_group_total": None,
            **job.fields,
        }


def _artifact(job, artifact, path):
    folder, _, name = path.rpartition("/")
    place = {"path": path, "dirname": folder, "filename": name}
    return {"id": artifact, "job_id": job.id, "state": "finished", **place, "file_size": len(job.artifacts[path])}
