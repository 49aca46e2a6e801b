"""Issues that are not pull requests."""

from app.cli.demo.github.routing import REPO, Reply, Request, route
from app.cli.demo.github.shapes import stamp

# Clear of the pull requests' numbers.
_FIRST_NUMBER = 1001


@route("GET", f"{REPO}/issues")
def issues(request: Request) -> Reply:
    query = request.query
    found = [
        issue
        for issue in reversed(request.repo.issues.values())
        if query.get("state", "open") in ("all", issue["state"])
        and query.get("creator") in (None, issue["user"]["login"])
        and issue["updated_at"] >= query.get("since", "")
    ]
    return request.page(found, dict)


@route("POST", f"{REPO}/issues")
def create_issue(request: Request) -> Reply:
    hub, repo = request.hub, request.repo
    number, now = _FIRST_NUMBER + len(repo.issues), stamp(hub.tick())
    url = f"{hub.shapes.api}/repos/{repo.full_name}/issues/{number}"
    repo.issues[number] = {
        **dict.fromkeys(("assignee", "milestone", "closed_at")),
        **dict.fromkeys(("url", "comments_url", "events_url", "labels_url", "repository_url"), url),
        "id": hub.next_id(),
        "node_id": f"N_{number}",
        "number": number,
        "comments": 0,
        "locked": False,
        "state": "open",
        "created_at": now,
        "updated_at": now,
        "labels": [],
        "html_url": f"{hub.shapes.web}/{repo.full_name}/issues/{number}",
        "user": hub.shapes.user(request.login),
        **request.body,
    }
    return Reply(201, dict(repo.issues[number]))


@route("PATCH", f"{REPO}/issues/{{issue_number}}")
def update_issue(request: Request) -> Reply:
    issue = request.find(request.repo.issues, "issue_number")
    issue.update(request.body, updated_at=stamp(request.hub.tick()))
    return Reply(200, dict(issue))
