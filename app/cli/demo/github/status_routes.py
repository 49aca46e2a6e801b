"""Commit statuses, who set a label, and merges."""

from app.cli.demo.github.people import PullRequest, Repo
from app.cli.demo.github.routing import REPO, Reply, Request, refusal, route

MAX_DESCRIPTION_LENGTH = 140


@route("GET", f"{REPO}/commits/{{ref}}/statuses")
def statuses(request: Request) -> Reply:
    return request.page(request.repo.statuses.get(request.params["ref"], [])[::-1], dict)


@route("POST", f"{REPO}/statuses/{{sha}}")
def create_status(request: Request) -> Reply:
    body, sha = request.body, request.params["sha"]
    if sha not in request.repo.commits or len(body["description"]) > MAX_DESCRIPTION_LENGTH:
        raise refusal(422, "Validation Failed")
    fields = (body["context"], body["state"], body.get("target_url"), body["description"], request.login)
    return Reply(201, Repo(request.hub, request.repo).set_status(sha, *fields))


@route("GET", f"{REPO}/issues/{{issue_number}}/events")
def issue_events(request: Request) -> Reply:
    return request.page(request.pull.events, dict)


@route("PUT", f"{REPO}/pulls/{{pull_number}}/merge")
def merge(request: Request) -> Reply:
    pull = request.pull
    if request.login.endswith("[bot]") and request.hub.app.permissions.get("contents") != "write":
        raise refusal(403, "Resource not accessible by integration")
    if pull.state != "open":
        raise refusal(405, "Pull Request is not mergeable")
    if request.body.get("sha", pull.head.sha) != pull.head.sha:
        raise refusal(409, "Head branch was modified. Review and try the merge again.")
    commit = PullRequest(Repo(request.hub, request.repo), pull).merge()
    return Reply(200, {"sha": commit.sha, "merged": True, "message": "Pull Request successfully merged"})
