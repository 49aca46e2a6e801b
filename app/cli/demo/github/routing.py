"""Requests, replies and routes. Route templates are those of GitHub's OpenAPI description."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import unquote, urlencode

from app.cli.demo.github.hub import Hub
from app.cli.demo.github.state import Pull, Repository

REPO = "/repos/{owner}/{repo}"
DEFAULT_PAGE, LARGEST_PAGE = 30, 100

T = TypeVar("T")


@dataclass
class Reply(Exception):
    """Routes return one, or raise one to refuse."""

    status: int
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)


def refusal(status: int, message: str = "Not Found") -> Reply:
    return Reply(status, {"message": message, "status": str(status)})


@dataclass
class Request:
    hub: Hub
    method: str
    path: str
    query: dict[str, str]
    body: Any
    # Who is calling: an account, or "app" for the App itself.
    login: str = ""
    params: dict[str, str] = field(default_factory=dict)

    @property
    def repo(self) -> Repository:
        name = f"{self.params['owner']}/{self.params['repo']}".lower()
        for repo in self.hub.repositories:
            if repo.full_name.lower() == name:
                return repo
        for repo in self.hub.repositories:
            if name in repo.former_names:
                moved = self.hub.shapes.api + self.path.replace(name, repo.full_name, 1) + "?" + urlencode(self.query)
                raise Reply(301 if self.method == "GET" else 307, {"message": "Moved Permanently"}, {"Location": moved})
        raise refusal(404)

    @property
    def pull(self) -> Pull:
        return self.find(self.repo.pulls, "pull_number" if "pull_number" in self.params else "issue_number")

    def find(self, items: dict[int, T], param: str) -> T:
        key = self.params[param]
        if not key.isdecimal() or int(key) not in items:
            raise refusal(404)
        return items[int(key)]

    def page(self, items: list[Any], shape: Callable[[Any], Any], wrapper: str | None = None) -> Reply:
        size, number = min(int(self.query.get("per_page", DEFAULT_PAGE)), LARGEST_PAGE), int(self.query.get("page", 1))
        shown = [shape(item) for item in items[(number - 1) * size : number * size]]
        following = f"{self.hub.shapes.api}{self.path}?{urlencode({**self.query, 'page': number + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if number * size < len(items) else {}
        return Reply(200, {"total_count": len(items), wrapper: shown} if wrapper else shown, headers)


Handler = Callable[[Request], Reply]


@dataclass(frozen=True)
class Route:
    method: str
    template: str
    handler: Handler

    def match(self, method: str, path: str) -> dict[str, str] | None:
        pattern = re.sub(
            r"{(\w+)}", lambda p: f"(?P<{p[1]}>{'.+' if p[1] in ('path', 'basehead') else '[^/]+'})", self.template
        )
        match = re.fullmatch(pattern, path) if method == self.method else None
        return {name: unquote(value) for name, value in match.groupdict().items()} if match else None


ROUTES: list[Route] = []


def route(method: str, template: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        ROUTES.append(Route(method, template, handler))
        return handler

    return register
