"""What the Buildkite and GitLab stand-ins share."""

from urllib.parse import urlencode

from app.cli.demo.github.people import Repo
from app.cli.demo.github.routing import Reply

# Small, so that every list of any length is paged.
PAGE_SIZE = 2


def found(item):
    if item is None:
        raise Reply(404, {"message": "Not Found"})
    return item


def numbered_page(origin, call, items):
    page = int(call.query.get("page", 1))
    following = f'<{origin}{call.path}?{urlencode({**call.query, "page": page + 1})}>; rel="next"'
    headers = {"Link": following} if page * PAGE_SIZE < len(items) else {}
    return Reply(200, items[(page - 1) * PAGE_SIZE : page * PAGE_SIZE], headers)


def millisecond_stamp(time):
    return time and time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def where_from(on):
    """For a repository or a pull request: the repository, the head, its branch, and the owner of a fork."""
    if isinstance(on, Repo):
        return on, on.state.branches["main"].sha, "main", None
    return on.repo, on.sha, on.state.branch, None if on.state.head_repository is on.repo.state else on.state.author
