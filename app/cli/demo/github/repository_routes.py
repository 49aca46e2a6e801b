"""Accounts, repositories, pull requests and comments."""

import base64
import secrets
from datetime import timedelta
from functools import partial

from app.cli.demo.github.people import PullRequest, Repo
from app.cli.demo.github.routing import REPO, Reply, Request, refusal, route
from app.cli.demo.github.shapes import stamp
from app.cli.demo.github.state import APP_ID, BOT, INSTALLATION_ID, Comment, Pull

MAX_COMMENT_LENGTH = 65_536
_PERMISSIONS = {"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "read": "read"}


def _require_app(request: Request) -> None:
    if request.login != "app":
        raise refusal(401, "A JSON web token could not be decoded")


MAX_COMPARED_COMMITS = 250


@route("GET", f"{REPO}/installation")
def installation(request: Request) -> Reply:
    _require_app(request)
    if not request.hub.app.is_installed:
        raise refusal(404)
    return Reply(200, request.hub.shapes.installation(INSTALLATION_ID, request.repo.owner))


@route("POST", "/app/installations/{installation_id}/access_tokens")
def installation_token(request: Request) -> Reply:
    _require_app(request)
    request.find({INSTALLATION_ID: None}, "installation_id")
    token, expires_at = f"ghs_{APP_ID}_{secrets.token_urlsafe(300)}", request.hub.clock.now() + timedelta(hours=1)
    request.hub.tokens[token] = (BOT, expires_at)
    return Reply(201, {"token": token, "expires_at": stamp(expires_at)})


@route("GET", "/user")
def user(request: Request) -> Reply:
    if request.login.endswith("[bot]"):
        raise refusal(403, "Resource not accessible by integration")
    return Reply(200, request.hub.shapes.profile(request.login))


@route("GET", REPO)
def repository(request: Request) -> Reply:
    return Reply(200, request.hub.shapes.repository(request.repo))


@route("GET", f"{REPO}/contents/{{path}}")
def contents(request: Request) -> Reply:
    path, url = request.params["path"], request.hub.shapes.api + request.path
    sha, repo = request.query.get("ref"), request.repo
    if (content := repo.sources.get((sha, path)) if sha else repo.files.get(path)) is None:
        raise refusal(404)
    links = {**dict.fromkeys(("url", "git_url", "html_url", "download_url"), url)}
    file = {"type": "file", "name": path.rpartition("/")[2], "path": path, "sha": "0" * 40, "size": len(content)}
    encoded = {"encoding": "base64", "content": base64.encodebytes(content).decode()}
    return Reply(200, {**links, **file, **encoded, "_links": dict.fromkeys(("self", "git", "html"), url)})


@route("GET", f"{REPO}/collaborators/{{username}}/permission")
def permission(request: Request) -> Reply:
    login = request.params["username"]
    role = request.repo.roles.get(login, None if request.repo.private else "read")
    if role is None:
        raise refusal(404)
    account = {**request.hub.shapes.user(login), "role_name": role}
    return Reply(200, {"permission": _PERMISSIONS[role], "role_name": role, "user": account})


@route("GET", f"{REPO}/compare/{{basehead}}")
def compare(request: Request) -> Reply:
    repo, shapes = request.repo, request.hub.shapes
    base, head = (repo.branches.get(ref) or repo.commits.get(ref) for ref in request.params["basehead"].split("..."))
    if base is None or head is None:
        raise refusal(404)
    merge_base, own = repo.compare(base, head)
    behind = len(repo.compare(head, base)[1])
    status = ("identical", "ahead", "behind", "diverged")[bool(own) + 2 * bool(behind)]
    body = {
        **dict.fromkeys(("url", "html_url", "permalink_url", "diff_url", "patch_url"), shapes.api + request.path),
        "status": status,
        "ahead_by": len(own),
        "behind_by": behind,
        "total_commits": len(own),
        "base_commit": shapes.commit(repo, base),
        "merge_base_commit": shapes.commit(repo, merge_base),
        "commits": [shapes.commit(repo, commit) for commit in own[-MAX_COMPARED_COMMITS:]],
        "files": shapes.changed_files(own)[:300],
    }
    return Reply(200, body)


@route("GET", f"{REPO}/pulls")
def pulls(request: Request) -> Reply:
    state, head = request.query.get("state", "open"), request.query.get("head")
    found = [
        pull
        for pull in reversed(request.repo.pulls.values())
        if state in ("all", pull.state) and head in (None, f"{pull.head_repository.owner}:{pull.branch}")
    ]
    if request.query.get("sort") == "updated":
        found.sort(key=lambda pull: pull.updated_at, reverse=request.query.get("direction") == "desc")
    return request.page(found, partial(request.hub.shapes.pull, request.repo))


@route("GET", f"{REPO}/pulls/{{pull_number}}")
def pull(request: Request) -> Reply:
    return Reply(200, request.hub.shapes.pull(request.repo, request.pull))


@route("GET", f"{REPO}/pulls/{{pull_number}}/files")
def pull_files(request: Request) -> Reply:
    _, own = request.repo.compare(request.pull.base, request.pull.head)
    return request.page(request.hub.shapes.changed_files(own)[:3000], dict)


@route("GET", f"{REPO}/pulls/{{pull_number}}/reviews")
def reviews(request: Request) -> Reply:
    return request.page(request.pull.reviews, dict)


@route("DELETE", f"{REPO}/issues/{{issue_number}}/labels/{{name}}")
def remove_label(request: Request) -> Reply:
    if request.params["name"] not in request.pull.labels:
        raise refusal(404, "Label does not exist")
    request.pull.labels.remove(request.params["name"])
    return Reply(200, request.hub.shapes.pull(request.repo, request.pull)["labels"])


@route("GET", f"{REPO}/issues/{{issue_number}}/comments")
def comments(request: Request) -> Reply:
    return request.page(request.pull.comments, partial(request.hub.shapes.comment, request.repo, request.pull))


@route("POST", f"{REPO}/issues/{{issue_number}}/comments")
def create_comment(request: Request) -> Reply:
    comment = PullRequest(Repo(request.hub, request.repo), request.pull).comment(request.login, _body(request))
    return Reply(201, request.hub.shapes.comment(request.repo, request.pull, comment))


@route("PATCH", f"{REPO}/issues/comments/{{comment_id}}")
def edit_comment(request: Request) -> Reply:
    """Like GitHub, it lets a writer edit anyone's comment."""
    pull, comment = _comment(request)
    comment.body = _body(request)
    comment.versions.append(comment.body)
    return Reply(200, request.hub.shapes.comment(request.repo, pull, comment))


@route("DELETE", f"{REPO}/issues/comments/{{comment_id}}")
def delete_comment(request: Request) -> Reply:
    pull, comment = _comment(request)
    pull.comments.remove(comment)
    return Reply(204)


@route("POST", f"{REPO}/issues/comments/{{comment_id}}/reactions")
def react(request: Request) -> Reply:
    (_, comment), content = _comment(request), request.body["content"]
    is_new = content not in comment.reactions
    comment.reactions += [content] if is_new else []
    who = {"user": request.hub.shapes.user(request.login), "created_at": stamp(comment.at)}
    return Reply(201 if is_new else 200, {"id": comment.id, "node_id": "N_reaction", "content": content, **who})


def _comment(request: Request) -> tuple[Pull, Comment]:
    everything = {comment.id: (pull, comment) for pull in request.repo.pulls.values() for comment in pull.comments}
    return request.find(everything, "comment_id")


def _body(request: Request) -> str:
    if len(body := str(request.body["body"])) > MAX_COMMENT_LENGTH:
        raise refusal(422, "Body is too long (maximum is 65536 characters)")
    return body
