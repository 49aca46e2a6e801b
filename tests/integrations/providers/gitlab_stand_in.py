"""A stand-in for a GitLab below a path. Its replies follow the API's source, and its logs the runner's."""

import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import unquote

from app.cli.demo.github.people import Repo
from app.cli.demo.github.routing import Reply
from app.cli.demo.loopback import Loopback
from tests.integrations.providers.replies import found, millisecond_stamp, numbered_page, where_from

PREFIX = "/gitlab"
_BUSY = ("pending", "running")
_GITHUB_STATES = {"success": "success", "skipped": "success", "failed": "failure", "canceled": "error"}


def runner_log(output, result="ERROR: Job failed: exit code 1"):
    """As the runner writes it. Without an output the script never began, and without a result the log breaks off."""
    writes = ["\x1b[0KRunning with gitlab-runner 18.7.0 (b5cc4b2a)\x1b[0;m\n", "\x1b[0K  on gpu-1 t1_Ab3dEf\x1b[0;m\n"]
    sections = [("prepare_executor", 'Preparing the "docker" executor', "Using Docker executor with image cuda ...")]
    if output is not None:
        sections += [
            ("get_sources", "Getting source from Git repository", "Checking out 1a2b3c4d as detached HEAD..."),
            ("step_script", 'Executing "step_script" stage of the job script', f"$ ./ci/run.sh\n{output.rstrip()}"),
            ("after_script", "Running after_script", "$ ./ci/tidy.sh\nrm: cannot remove 'out': No such file"),
            ("cleanup_file_variables", "Cleaning up project directory and file based variables", ""),
        ]
    for name, title, body in sections if result else sections[:3]:
        writes += [f"section_start:1767225600:{name}\r\x1b[0K", f"\x1b[0K\x1b[36;1m{title}\x1b[0;m\x1b[0;m\n"]
        writes += [re.sub(r"^\$ .*", "\x1b[32;1m\\g<0>\x1b[0;m", line) + "\n" for line in body.split("\n")]
        writes += [f"section_end:1767225601:{name}\r\x1b[0K"] * bool(result or name != "step_script")
    return with_times(writes + [f"\x1b[31;1m{result}\n", "\x1b[0;m\n"] * bool(result))


def with_times(writes):
    """Each write gets a line with a time and its stream. A plus says that it continues the line before."""
    flags = [" "] + [" " if write.endswith("\n") else "+" for write in writes]
    lines = (f"2026-01-01T00:00:00.{n:06}Z 00O{flags[n]}{write}" for n, write in enumerate(writes))
    return "".join(line if line.endswith("\n") else line + "\n" for line in lines)


@dataclass(eq=False)
class Project:
    id: int
    path: str
    url: str
    repo: Repo
    import_url: str | None


@dataclass(eq=False)
class Job:
    id: int
    name: str
    created_at: datetime
    status: str = "running"
    allow_failure: bool = False
    failure_reason: str | None = None
    log: str = ""
    finished_at: datetime | None = None
    is_retried: bool = False
    is_bridge: bool = False
    downstream: "Pipeline | None" = None
    # `strategy: depend`
    waits_for_downstream: bool = True
    # Class, name and status.
    tests: list | None = None
    suite_error: str | None = None

    @property
    def shown_status(self):
        return self.downstream.status if self.downstream and self.waits_for_downstream else self.status


@dataclass(eq=False)
class Pipeline:
    project: Project
    id: int
    sha: str
    ref: str
    created_at: datetime
    source: str = "push"
    parent: "Pipeline | None" = None
    jobs: list = field(default_factory=list)
    yaml_errors: str | None = None
    updated_at: datetime | None = None
    _told: str = ""

    @property
    def url(self):
        return f"{self.project.url}/-/pipelines/{self.id}"

    @property
    def current(self):
        return [job for job in self.jobs if not job.is_retried]

    @property
    def status(self):
        if any(job.shown_status in _BUSY for job in self.current):
            return "running"
        counted = [job.shown_status for job in self.current if not job.allow_failure]
        worst = next((status for status in ("manual", "failed", "canceled") if status in counted), "success")
        return "failed" if self.yaml_errors else worst

    def job(self, name):
        return next(job for job in self.current if job.name == name)

    def add(self, name, status="running", **fields):
        hub = self.project.repo.hub
        self.jobs.append(job := Job(hub.next_id(), name, hub.tick(), status, **fields))
        self.tell()
        return job

    def end(self, name, status, log="", reason=None):
        job = self.job(name)
        job.status, job.log, job.failure_reason, job.finished_at = status, log, reason, self.project.repo.hub.tick()
        for later in [each for each in self.jobs if each.status in ("created", "skipped")]:
            later.status = {"failed": "skipped", "success": "running"}.get(self.status, "created")
        return self.tell()

    def fail(self, name, output):
        return self.end(name, "failed", runner_log(output), "script_failure")

    def succeed(self, *names):
        for name in names or [job.name for job in self.current if job.status in _BUSY and not job.is_bridge]:
            self.end(name, "success", runner_log("All passed", "Job succeeded"))
        return self

    def retry(self, name):
        job = self.job(name)
        job.is_retried = True
        return self.add(name, "pending", allow_failure=job.allow_failure, is_bridge=job.is_bridge)

    def tell(self):
        """A child pipeline sets a status of its own."""
        self.updated_at = self.project.repo.hub.tick()
        if (state := _GITHUB_STATES.get(self.status, "pending")) != self._told and self.source != "pipeline":
            self._told = state
            context = "ci/gitlab/example.org" + (f"/child-{self.id}" if self.parent else "")
            self.project.repo.set_status(self.sha, context, state, self.url)
        if self.parent:
            self.parent.tell()
        return self


class GitLabStandIn(Loopback):
    def __init__(self, hub):
        super().__init__(hub)
        self.url, self.projects, self.pipelines = self.origin + PREFIX, [], []
        self.settings = {"gitlab_url": self.url, "gitlab_token": f"glpat-{secrets.token_hex(10)}"}

    def project(self, repo, path=None, is_imported=True):
        """By default the repository's one project, which pulls from GitHub."""
        path = path or f"hpc/mirrors/{repo.state.full_name.partition('/')[2]}"
        if not (known := [project for project in self.projects if project.path == path]):
            source = f"https://*****@github.com/{repo.state.full_name}.git" if is_imported else None
            self.projects.append(Project(self.hub.next_id(), path, f"{self.url}/{path}", repo, source))
        return known[0] if known else self.projects[-1]

    def start(self, on, *jobs, project=None, **options):
        """On a pull request's head, or on the default branch. A bot pushes a fork's head to a branch `pr-N`."""
        repo, sha, branch, fork = where_from(on)
        place = (project or self.project(repo), self.hub.next_id(), sha, f"pr-{on.number}" if fork else branch)
        return self._begin(Pipeline(*place, self.hub.tick(), **options), jobs)

    def trigger(self, parent, name, *jobs, project=None, **fields):
        """A child pipeline, or one in another project."""
        place = (project or parent.project, self.hub.next_id(), parent.sha, parent.ref, self.hub.tick())
        below = Pipeline(*place, "pipeline" if project else "parent_pipeline", parent)
        below.jobs = [Job(self.hub.next_id(), job, self.hub.tick()) for job in jobs]
        parent.add(name, "success", is_bridge=True, downstream=below, **fields)
        return self._begin(below, ())

    def _begin(self, pipeline, jobs):
        self.pipelines.append(pipeline)
        for name in jobs:
            pipeline.add(name)
        return pipeline

    def answer(self, call):
        if call.headers.get("PRIVATE-TOKEN") != self.settings["gitlab_token"]:
            return Reply(401, {"message": "401 Unauthorized"})
        path = found(re.fullmatch(rf"{PREFIX}/api/v4(/.*)", call.path))[1]
        if path == "/user":
            return Reply(200, {"id": 1, "username": "citriage"})
        if path == "/projects":
            return self._page(call, [_project(p) for p in self.projects if call.query["search"] in p.path])
        key, rest = found(re.fullmatch(r"/projects/([^/]+)(.*)", path)).groups()
        project = found(next((p for p in self.projects if unquote(key).lower() in (str(p.id), p.path.lower())), None))
        pipelines = [pipeline for pipeline in reversed(self.pipelines) if pipeline.project is project]
        if rest == "/pipelines":
            since = datetime.fromisoformat(call.query.get("updated_after", "2000-01-01T00:00:00Z"))
            listed = [p for p in pipelines if p.source != "parent_pipeline" and p.updated_at > since]
            return self._page(call, [_pipeline(p) for p in listed if call.query.get("sha", p.sha) == p.sha])
        if match := re.fullmatch(r"/pipelines/(\d+)(.*)", rest):
            return self._about_pipeline(
                call, found(next((p for p in pipelines if p.id == int(match[1])), None)), match[2]
            )
        if match := re.fullmatch(r"/jobs/(\d+)(.*)", rest):
            jobs = ((pipeline, job) for pipeline in pipelines for job in pipeline.jobs if job.id == int(match[1]))
            return _about_job(call, *found(next(jobs, None)), match[2])
        return Reply(404) if rest else Reply(200, _project(project))

    def _about_pipeline(self, call, pipeline, rest):
        if rest in ("/jobs", "/bridges"):
            jobs = reversed(pipeline.jobs if call.query.get("include_retried") else pipeline.current)
            return self._page(call, [_job(pipeline, job) for job in jobs if job.is_bridge == (rest == "/bridges")])
        if rest == "/test_report":
            return Reply(200, _test_report(pipeline))
        return (
            Reply(404)
            if rest
            else Reply(200, _pipeline(pipeline) | {"tag": False, "yaml_errors": pipeline.yaml_errors})
        )

    def _page(self, call, items):
        return numbered_page(self.origin, call, items)


def _about_job(call, pipeline, job, rest):
    if (call.method, rest) == ("POST", "/retry"):
        if job.is_retried or job.shown_status not in ("failed", "canceled", "success"):
            return Reply(403, {"message": "403 Forbidden - Job is not retryable"})
        return Reply(201, _job(pipeline, pipeline.retry(job.name)))
    if job.is_bridge or rest not in ("", "/trace"):
        return Reply(404)
    return Reply(200, job.log if rest else _job(pipeline, job))


def _project(project):
    return {
        "id": project.id,
        "path_with_namespace": project.path,
        "web_url": project.url,
        "import_url": project.import_url,
    }


def _pipeline(pipeline):
    place = {"id": pipeline.id, "project_id": pipeline.project.id, "sha": pipeline.sha, "ref": pipeline.ref}
    times = {name: millisecond_stamp(getattr(pipeline, name)) for name in ("created_at", "updated_at")}
    return {**place, "status": pipeline.status, "source": pipeline.source, **times, "web_url": pipeline.url}


def _job(pipeline, job):
    has_begun = not job.is_bridge and (job.status == "running" or bool(job.log))
    basics = {
        "id": job.id,
        "status": job.shown_status,
        "stage": "test",
        "name": job.name,
        "ref": pipeline.ref,
        "allow_failure": job.allow_failure,
        "created_at": millisecond_stamp(job.created_at),
        "started_at": millisecond_stamp(job.created_at if has_begun else None),
        "finished_at": millisecond_stamp(job.finished_at),
        "commit": {"id": pipeline.sha, "message": "Tidy up"},
        "pipeline": _pipeline(pipeline),
        **({"failure_reason": job.failure_reason or "unknown_failure"} if job.shown_status == "failed" else {}),
        "web_url": f"{pipeline.project.url}/-/jobs/{job.id}",
    }
    if job.is_bridge:
        return {**basics, "downstream_pipeline": job.downstream and _pipeline(job.downstream)}
    kinds = ["trace"] * bool(job.log) + ["junit"] * (job.tests is not None)
    return {
        **basics,
        "artifacts": [{"file_type": kind, "size": 100, "filename": f"{kind}.gz"} for kind in kinds],
        "runner": {"id": 32, "description": "gpu-1", "name": None} if has_begun else None,
        "runner_manager": {"id": job.id, "system_id": f"s_{job.id}"} if has_begun else None,
        "tag_list": ["cuda"],
    }


def _test_report(pipeline):
    """Only each job's last try is in it, and parallel jobs share a suite."""
    suites = {}
    for job in [job for job in pipeline.current if job.tests is not None]:
        name = re.sub(r" \d+/\d+$", "", job.name)
        suite = suites.setdefault(name, {"name": name, "suite_error": job.suite_error, "test_cases": []})
        for classname, test, status in job.tests:
            output = "AssertionError: the residual is too large" if status in ("failed", "error") else None
            case = {"status": status, "name": test, "classname": classname, "file": None, "execution_time": 0.1}
            suite["test_cases"].append({**case, "system_output": output, "stack_trace": None})
    return {
        "total_count": sum(len(suite["test_cases"]) for suite in suites.values()),
        "test_suites": [*suites.values()],
    }
