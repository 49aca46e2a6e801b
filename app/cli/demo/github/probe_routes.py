"""What only probes ask for: self-hosted runners with their labels, and a commit's pull request."""

from app.cli.demo.github.routing import REPO, Reply, Request, refusal, route
from app.cli.demo.github.shapes import Json
from app.cli.demo.github.state import Machine

ORGANISATION, LABELS = "/orgs/{org}", "/actions/runners/{runner_id}/labels"


def _machines(request: Request) -> dict[int, Machine]:
    permission = "organization_self_hosted_runners" if "org" in request.params else "administration"
    if request.login.endswith("[bot]") and request.hub.app.permissions.get(permission) != "write":
        raise refusal(403, "Resource not accessible by integration")
    owner = request.params.get("org") or request.repo.full_name
    return {key: machine for key, machine in request.hub.machines.items() if machine.owner == owner}


def _labels(machine: Machine) -> list[Json]:
    return [{"name": "self-hosted", "type": "read-only"}, *({"name": n, "type": "custom"} for n in machine.labels)]


@route("GET", f"{REPO}/actions/runners")
@route("GET", f"{ORGANISATION}/actions/runners")
def runners(request: Request) -> Reply:
    listed = [
        {"id": key, "name": each.name, "os": "linux", "status": each.status, "busy": False, "labels": _labels(each)}
        for key, each in _machines(request).items()
    ]
    return request.page(listed, dict, "runners")


@route("POST", REPO + LABELS)
@route("POST", ORGANISATION + LABELS)
@route("DELETE", REPO + LABELS)
@route("DELETE", ORGANISATION + LABELS)
def change_labels(request: Request) -> Reply:
    machine = request.find(_machines(request), "runner_id")
    machine.labels = list(dict.fromkeys(machine.labels + request.body["labels"])) if request.method == "POST" else []
    return Reply(200, {"total_count": len(_labels(machine)), "labels": _labels(machine)})


@route("GET", f"{REPO}/commits/{{commit_sha}}/pulls")
def pulls_of_commit(request: Request) -> Reply:
    commit = request.repo.commits.get(request.params["commit_sha"])
    found = [pull for pull in request.repo.pulls.values() if commit and commit in (pull.merge_commit, pull.head)]
    return request.page(found, lambda pull: request.hub.shapes.pull(request.repo, pull))
