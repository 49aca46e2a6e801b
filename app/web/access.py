"""What a page's handler asks for: who is looking, at which repository, and what they sent."""

from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Path, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from app.builds.project import Project
from app.builds.services import Services
from app.web.api.access import AppServices, CurrentVisitor, IsWriter, ReadableProject
from app.web.api.visitors import Visitor, is_same
from app.web.rendering import render

MAX_FORM_BYTES = 256 << 10
MAX_UPLOAD_BYTES = 256 << 20
UPLOAD_PATH, SIGN_IN_PATH = "/try", "/signin"

Id = Annotated[int, Path(ge=1, lt=2**63)]
Page = Annotated[int, Query(ge=1, le=100_000)]
SearchText = Annotated[str, Query(max_length=200)]


@dataclass(frozen=True)
class View:
    request: Request
    services: Services
    visitor: Visitor

    def page(self, template: str, status: int = 200, **context: Any) -> HTMLResponse:
        return render(self.request, self.visitor, template, status, **context)


@dataclass(frozen=True)
class RepositoryView(View):
    """Of a repository that the visitor may read."""

    project: Project
    is_writer: bool

    @property
    def root(self) -> str:
        return f"/repos/{self.project.repository.full_name}"

    def page(self, template: str, status: int = 200, **context: Any) -> HTMLResponse:
        own = {"project": self.project, "repository": self.project.repository, "is_writer": self.is_writer}
        return super().page(template, status, root=self.root, **own, **context)


def _view(request: Request, services: AppServices, visitor: CurrentVisitor) -> View:
    return View(request, services, visitor)


Anyone = Annotated[View, Depends(_view)]


def _signed_in(view: Anyone) -> View:
    if view.visitor.login is None:
        raise HTTPException(401, "This page needs a sign-in.")
    return view


SignedIn = Annotated[View, Depends(_signed_in)]


def _operator(view: SignedIn) -> View:
    if not view.visitor.is_admin:
        raise HTTPException(403, "This page is for whoever runs citriage.")
    return view


def _reader(view: Anyone, project: ReadableProject, is_writer: IsWriter) -> RepositoryView:
    return RepositoryView(view.request, view.services, view.visitor, project, is_writer)


Operator = Annotated[View, Depends(_operator)]
Reader = Annotated[RepositoryView, Depends(_reader)]


async def check_form(view: Anyone) -> dict[str, str]:
    """A POST's text fields. Every page depends on this, so none can forget it. The body is read last."""
    request = view.request
    if request.method != "POST":
        return {}
    if not _is_from_here(view):
        raise HTTPException(403, "This form was sent from another site.")
    is_signing_in = request.url.path == SIGN_IN_PATH
    if not (view.visitor.secret or is_signing_in):
        raise HTTPException(401, "Sign in to do this.")
    limit = MAX_UPLOAD_BYTES if request.url.path == UPLOAD_PATH else MAX_FORM_BYTES
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in request.headers:
        raise HTTPException(411, "The form did not say how large it is.")
    if int(length) > limit:
        size = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} KB"
        raise HTTPException(413, f"That is too large: the limit is {size}.")
    form = await request.form(max_files=1, max_fields=20, max_part_size=limit)
    fields = {name: value for name, value in form.items() if isinstance(value, str)}
    if not is_signing_in and not is_same(view.visitor.proof("form"), fields.get("csrf", "")):
        raise HTTPException(403, "This form is out of date. Go back, reload the page and try again.")
    return fields


Fields = Annotated[dict[str, str], Depends(check_form)]


def _is_from_here(view: View) -> bool:
    headers = view.request.headers
    if site := headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    hosts = (headers.get("host"), urlsplit(view.services.settings.public_url or "").netloc or None)
    return "origin" not in headers or headers["origin"].partition("://")[2] in hosts


def local_path(path: str) -> str:
    """`path` if it stays on this site. Browsers read a backslash as a slash, and drop tabs and line breaks."""
    is_local = path.startswith("/") and not path.startswith("//") and "\\" not in path and path.isprintable()
    return path if is_local and len(path) <= 2000 else "/"


def see_other(path: str) -> RedirectResponse:
    return RedirectResponse(local_path(path), 303)
