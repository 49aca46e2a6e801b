"""Serves the stand-in's API, and step outputs from another origin."""

import json
import re
import secrets
from typing import Any, Self

from app.cli.demo.circleci import shapes
from app.cli.demo.circleci.state import Job, Pipeline, Workflow
from app.cli.demo.github.hub import Hub
from app.cli.demo.github.people import PullRequest, Repo
from app.cli.demo.github.routing import Reply
from app.cli.demo.github.shapes import Json
from app.cli.demo.loopback import Call, Loopback

# Small, so that every list of any length is paged.
PAGE_SIZE = 2


class Storage(Loopback):
    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self.outputs: dict[str, list[Json]] = {}

    def answer(self, call: Call) -> Reply:
        return Reply(200, self.outputs[call.path]) if call.path in self.outputs else Reply(404)


class CircleCIStandIn(Loopback):
    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self.storage = Storage(hub)
        self.pipelines: list[Pipeline] = []
        self.settings = {"circleci_url": self.origin, "circleci_token": secrets.token_hex(20)}
        # For the demo, whose links are opened in a browser.
        self.shows_jobs = False

    def __enter__(self) -> Self:
        self.storage.__enter__()
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        self.storage.__exit__()
        super().__exit__()

    def start(self, on: Repo | PullRequest, *jobs: str, blocked: tuple[str, ...] = (), name: str = "build") -> Workflow:
        """On a pull request's head, or on the default branch."""
        if isinstance(on, Repo):
            repo, sha, branch, source = on, on.state.branches["main"].sha, "main", on.state
        else:
            repo, sha, source = on.repo, on.sha, on.state.head_repository
            branch = on.state.branch if source is repo.state else f"pull/{on.number}"
        with self.hub.lock:
            number, now = len(self.pipelines) + 1, self.hub.tick()
            self.pipelines.append(Pipeline(self.origin, repo, number, sha, branch, source.full_name, now))
            return self.pipelines[-1].start(name, [Job(job) for job in (*jobs, *blocked)], list(jobs))

    def answer(self, call: Call) -> Reply:
        if self.shows_jobs and (match := re.fullmatch(r"/pipelines/(.+)/\d+/workflows/[\w-]+/jobs/(\d+)", call.path)):
            steps = self._find_job(match[1], match[2])[1].steps
            return Reply(200, "\n".join(output for _, nodes in steps for output, _ in nodes))
        if call.headers.get("Circle-Token") != self.settings["circleci_token"]:
            return Reply(401, {"message": "Invalid token provided."})
        if call.path == "/api/v2/me":
            return Reply(200, {"id": shapes.USER_ID, "login": "citriage", "name": "citriage"})
        if match := re.fullmatch(r"/api/v2/workflow/([\w-]+)(.*)", call.path):
            workflows = {workflow.id: workflow for pipeline in self.pipelines for workflow in pipeline.workflows}
            return self._workflow(call, _found(workflows.get(match[1])), match[2])
        if match := re.fullmatch(r"/api/v2/pipeline/([\w-]+)(/workflow)?", call.path):
            pipeline = _found(next((pipeline for pipeline in self.pipelines if pipeline.id == match[1]), None))
            listed = [shapes.workflow(workflow) for workflow in reversed(pipeline.workflows)]
            return _page(call, listed) if match[2] else Reply(200, shapes.pipeline(pipeline))
        if match := re.fullmatch(r"/api/v2/project/(.+)/pipeline", call.path):
            own = [pipeline for pipeline in reversed(self.pipelines) if pipeline.slug.lower() == match[1]]
            return _page(call, [shapes.pipeline(pipeline) for pipeline in _found(own or None)])
        if match := re.fullmatch(r"/api/v2/project/(.+)/job/(\d+)", call.path):
            workflow, job = self._find_job(match[1], match[2])
            return Reply(200, {"name": job.name, "latest_workflow": {"id": workflow.id, "name": workflow.name}})
        if match := re.fullmatch(r"/api/v2/project/(.+)/(\d+)/tests", call.path):
            tests = self._find_job(match[1], match[2])[1].tests
            return _page(call, [shapes.test(*test) for test in tests])
        if match := re.fullmatch(r"/api/v1\.1/project/(.+)/(\d+)", call.path):
            return Reply(200, self._build(self._find_job(match[1], match[2])[1]))
        return Reply(404)

    def _workflow(self, call: Call, workflow: Workflow, rest: str) -> Reply:
        if (call.method, rest) == ("POST", "/rerun"):
            body = json.loads(call.body)
            if workflow.stopped_at is None or ("jobs" in body and "from_failed" in body):
                return Reply(400, {"message": "The workflow cannot be rerun."})
            failed = [job.id for job in workflow.jobs if job.status not in ("success", "blocked")]
            ids = failed if body.get("from_failed") else body.get("jobs", [job.id for job in workflow.jobs])
            return Reply(202, {"workflow_id": workflow.rerun([j.name for j in workflow.jobs if j.id in ids]).id})
        if rest == "/job":
            return _page(call, [shapes.job(workflow, job) for job in workflow.jobs])
        return Reply(404) if rest else Reply(200, shapes.workflow(workflow))

    def _find_job(self, slug: str, number: str) -> tuple[Workflow, Job]:
        workflows = [
            workflow for pipeline in self.pipelines if pipeline.slug == slug for workflow in pipeline.workflows
        ]
        found = [(workflow, job) for workflow in workflows for job in workflow.jobs if str(job.number) == number]
        return found[-1] if found else _found(None)

    def _build(self, job: Job) -> Json:
        steps = [
            {"name": name, "actions": [self._action(job, step, index, *node) for index, node in enumerate(nodes)]}
            for step, (name, nodes) in enumerate(job.steps)
        ]
        outcome = job.status if job.stopped_at else None
        return {"build_num": job.number, "outcome": outcome, "steps": steps, "workflows": {"job_name": job.name}}

    def _action(self, job: Job, step: int, index: int, output: str, failed: bool) -> Json:
        path, half = f"/{secrets.token_hex(8)}", len(output) // 2
        self.storage.outputs[path] = [
            {"type": "out", "message": part, "truncated": job.is_truncated} for part in (output[:half], output[half:])
        ]
        return shapes.action(step, index, failed, self.storage.origin + path)


def _found(item: Any) -> Any:
    if item is None:
        raise Reply(404, {"message": "Not found."})
    return item


def _page(call: Call, items: list[Json]) -> Reply:
    end = int(call.query.get("page-token", 0)) + PAGE_SIZE
    return Reply(
        200, {"items": items[end - PAGE_SIZE : end], "next_page_token": str(end) if end < len(items) else None}
    )
