"""What a service asks when it has missed webhooks."""

from app.cli.demo.github.routing import REPO, Reply, Request, refusal, route
from app.cli.demo.github.state import BOT


@route("GET", "/installation/repositories")
def installed_repositories(request: Request) -> Reply:
    hub = request.hub
    if request.login != BOT:
        raise refusal(403, "You must authenticate with an installation access token")
    installed = [repo for repo in hub.repositories if repo.owner == hub.app_owner and hub.app.is_installed]
    return request.page(installed, hub.shapes.repository, "repositories")


@route("GET", "/user/repos")
def user_repositories(request: Request) -> Reply:
    return request.page(request.hub.repositories, request.hub.shapes.repository)


@route("GET", f"{REPO}/issues/comments")
def recent_comments(request: Request) -> Reply:
    repo, shapes = request.repo, request.hub.shapes
    comments = [shapes.comment(repo, pull, comment) for pull in repo.pulls.values() for comment in pull.comments]
    recent = [comment for comment in comments if comment["updated_at"] >= request.query.get("since", "")]
    return request.page(sorted(recent, key=lambda comment: comment["id"]), dict)
