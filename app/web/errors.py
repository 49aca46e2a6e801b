"""Errors as pages. The API's stay JSON."""

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exception_handlers import http_exception_handler, request_validation_exception_handler
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from app.core.errors import LogStoreError
from app.web.api.access import NO_SUCH_REPOSITORY
from app.web.api.visitors import COOKIE, find_visitor
from app.web.rendering import render

_FOR_PROGRAMS = ("/api/", "/mcp", "/webhooks/", "/metrics", "/healthz", "/readyz")
_HEADINGS = {401: "Sign in first", 403: "Not allowed", 404: "Not found", 413: "Too large", 503: "Not just now"}


async def show_error(request: Request, error: HTTPException) -> Response:
    if request.url.path.startswith(_FOR_PROGRAMS):
        return await http_exception_handler(request, error)
    page = await run_in_threadpool(_page, request, error.status_code, error.detail)
    page.headers.update(error.headers or {})
    return page


async def show_store_fault(request: Request, error: LogStoreError) -> Response:
    return await show_error(request, HTTPException(503, f"{error}. Try again in a moment."))


async def show_bad_request(request: Request, error: RequestValidationError) -> Response:
    if request.url.path.startswith(_FOR_PROGRAMS):
        return await request_validation_exception_handler(request, error)
    faults = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
    return await run_in_threadpool(_page, request, 400, f"The address has a mistake ({faults}).")


def _page(request: Request, status: int, message: str) -> Response:
    visitor = find_visitor(request.app.state.services, request.cookies.get(COOKIE, ""))
    heading = _HEADINGS.get(status, "That did not work")
    if message == "Not Found":
        message = "There is no page at this address."
    elif message == NO_SUCH_REPOSITORY and visitor.login:
        message = "There is no such repository here, or your GitHub account cannot read it."
    elif message == NO_SUCH_REPOSITORY:
        # Where the comment's links lead in a private repository.
        heading, message = "Sign in to see this", "This repository is private, or does not exist."
    way_on = None
    if request.url.path.startswith("/setup"):
        is_done = request.app.state.services.settings.is_connected
        way_on = ("See the status", "/status") if is_done else ("Start again", "/setup") if visitor.is_admin else None
    return render(request, visitor, "error.html", status, code=status, heading=heading, message=message, way_on=way_on)
