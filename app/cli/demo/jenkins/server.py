"""Serves the stand-in below a path, as many installations do."""

import base64
import re
import secrets
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, unquote

from app.cli.demo.github.hub import Hub
from app.cli.demo.github.people import PullRequest, Repo
from app.cli.demo.github.routing import Reply
from app.cli.demo.jenkins import shapes
from app.cli.demo.jenkins.state import USER_STOPPED, Build, Job
from app.cli.demo.loopback import Call, Loopback

PREFIX = "/jenkins"
REMEMBERS_QUEUE_ITEMS = timedelta(minutes=5)


class JenkinsStandIn(Loopback):
    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self.url = self.origin + PREFIX
        self.jobs: dict[str, Job] = {}
        self.settings = {"jenkins_url": self.url, "jenkins_user": "citriage", "jenkins_token": secrets.token_hex(16)}
        # For the demo, whose links are opened in a browser.
        self.shows_consoles = False

    def job(self, name: str, **fields: Any) -> Job:
        with self.hub.lock:
            return self.jobs.setdefault(name, Job(self.hub, self.url, name, **fields))

    def branch_job(self, repo: Repo, branch: str = "main", project: str = "ci/nightly-gpu") -> Job:
        return self.job(f"{project}/{branch.replace('/', '%2F')}", repo=repo, branch=branch, kind="pipeline")

    def pull_job(self, pull: PullRequest, project: str = "ci/nightly-gpu") -> Job:
        return self.job(f"{project}/PR-{pull.number}", repo=pull.repo, pull=pull, kind="pipeline")

    def answer(self, call: Call) -> Reply:
        basic = base64.b64encode(f"citriage:{self.settings['jenkins_token']}".encode()).decode()
        is_open = self.shows_consoles and call.path.endswith("/console")
        if call.headers.get("Authorization") != f"Basic {basic}" and not is_open:
            return Reply(401 if "Authorization" in call.headers else 403)
        reply = self._route(call)
        if "tree" in call.query and reply.status == 200:
            reply.body = shapes.pruned(reply.body, call.query["tree"])
        return reply

    def _route(self, call: Call) -> Reply:
        url = self.origin + call.path
        if url.startswith(f"{self.url}/queue/"):
            return self._queue(call, url.removeprefix(f"{self.url}/queue/"))
        for job in self.jobs.values():
            if match := re.fullmatch(rf"{re.escape(job.url)}(?!job/)(?:(\d+)/)?(.*)", url):
                builds = [build for build in job.started if str(build.number) == match[1]]
                if builds or match[1] is None:
                    return self._build(call, builds[0], match[2]) if builds else self._job(call, job, match[2])
        return self._folder(call.path) if call.path.endswith("/api/json") else Reply(404)

    def _folder(self, path: str) -> Reply:
        prefix = "".join(f"{unquote(name)}/" for name in re.findall(r"/job/([^/]+)", path))
        names = {job.removeprefix(prefix).partition("/")[0] for job in self.jobs if job.startswith(prefix)}
        return Reply(200, {"jobs": [{"name": name} for name in sorted(names)]}) if names or not prefix else Reply(404)

    def _job(self, call: Call, job: Job, rest: str) -> Reply:
        if (call.method, rest) == ("GET", "api/json"):
            return Reply(200, shapes.job(job))
        if call.method != "POST" or rest not in ("build", "buildWithParameters"):
            return Reply(404)
        if job.is_disabled or bool(job.parameter_names) != (rest == "buildWithParameters"):
            return Reply(409 if job.is_disabled else 400)
        # Parameters that the job does not define are dropped without a word.
        given = dict(parse_qsl(call.body.decode()))
        parameters = {name: given.get(name, "") for name in job.parameter_names}
        twin = next((build for build in job.queued if build.parameters == parameters), None)
        location = f"{self.url}/queue/item/{(twin or job.enqueue(parameters)).queue_id}/"
        return Reply(303 if twin else 201, None, {"Location": location})

    def _build(self, call: Call, build: Build, rest: str) -> Reply:
        if call.method == "POST" and rest in ("stop", "term", "kill"):
            if build.result is None and not (build.ignores_stop and rest == "stop"):
                build.end("ABORTED", "Aborted by citriage", USER_STOPPED)
            return Reply(302, None, {"Location": build.url})
        pages: dict[str, Any] = {
            "api/json": shapes.build(build),
            "consoleText": build.console,
            "console": build.console,
        }
        if build.tests:
            pages["testReport/api/json"] = shapes.test_report(build)
        return Reply(200, pages[rest]) if call.method == "GET" and rest in pages else Reply(404)

    def _queue(self, call: Call, rest: str) -> Reply:
        builds = [build for job in self.jobs.values() for build in job.builds]
        if rest == "api/json":
            items = [shapes.queue_item(build) for build in builds if not build.left_queue_at]
            return Reply(200, {"items": items + [shapes.node_step(build) for build in builds if build.awaits_node]})
        for build in builds:
            if (call.method, rest, call.query.get("id")) == ("POST", "cancelItem", str(build.queue_id)):
                if build.left_queue_at:
                    return Reply(500, f"Could not cancel run for id {build.queue_id}")
                build.left_queue_at = self.hub.tick()
                return Reply(204)
            is_forgotten = build.left_queue_at and self.hub.clock.now() - build.left_queue_at > REMEMBERS_QUEUE_ITEMS
            if rest == f"item/{build.queue_id}/api/json" and not is_forgotten:
                return Reply(200, shapes.queue_item(build))
        return Reply(404)
