"""The service's routes for agents and for `citriage pr --server`."""

import logging
from functools import cache
from typing import TYPE_CHECKING, Annotated, cast

import sqlalchemy as sa
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from starlette.types import Receive, Scope, Send

from app.builds.pull_tables import Pull
from app.core.errors import Postponed, RemoteError
from app.web.agents.compact_json import Include, Json
from app.web.agents.from_service import FromService
from app.web.agents.pull_report import pull_report
from app.web.agents.source import Target
from app.web.api.access import AppRights, AppServices, CurrentVisitor, ReadableProject, token_holder
from app.web.api.verdicts import ERRORS, Number
from app.web.api.visitors import Visitor

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer

_PULLS = "/api/v1/repos/{owner}/{repo}/pulls"

router = APIRouter(tags=["agents"], responses=ERRORS)


@router.get(_PULLS, summary="The numbers of a branch's open pull requests, newest first")
def find_pulls(
    project: ReadableProject, head: Annotated[str, Query(max_length=500, description="OWNER:BRANCH")]
) -> list[int]:
    owner, _, branch = head.partition(":")
    query = sa.select(Pull.number).filter_by(repository_id=project.id, is_open=True, head_branch=branch)
    query = query.where(Pull.head_repository.istartswith(f"{owner}/", autoescape=True))
    with project.read() as session:
        return list(session.scalars(query.order_by(Pull.number.desc())))


@router.get(
    _PULLS + "/{number}/brief",
    summary="What failed on a pull request and whose problem it is, in under 2,000 tokens",
    responses={503: {"description": "GitHub could not be asked"}},
)
def get_brief(
    project: ReadableProject,
    visitor: CurrentVisitor,
    rights: AppRights,
    number: Number,
    include: Include = "nothing",
) -> Json:
    try:
        triage = FromService(project.services, visitor, rights).triage(Target(project.repository.full_name, number))
    except (RemoteError, Postponed):
        raise HTTPException(503, "GitHub could not be asked whether there is a newer commit or run.") from None
    return pull_report(triage, include)


@router.post("/mcp", include_in_schema=False)
def mcp(
    request: Request, services: AppServices, rights: AppRights, holder: Annotated[Visitor, Depends(token_holder)]
) -> Response:
    request.state.source = FromService(services, holder, rights)
    return _FromTheSdk(_server(), services.settings.public_url)


@cache
def _server() -> "MCPServer":
    """Made at the first request, because importing the SDK takes half a second."""
    from app.web.agents.tools import create_server

    logging.getLogger("mcp").setLevel(logging.WARNING)
    return create_server(lambda call: cast(Request, call.request_context.request).state.source)


class _FromTheSdk(Response):
    """Hands one request to the SDK. No session outlives it, so any process can answer the next."""

    def __init__(self, server: "MCPServer", public_url: str | None) -> None:
        from mcp.server.transport_security import TransportSecuritySettings

        super().__init__()
        # A proxy may send any Host. A page that rebinds its name to ours has no token, and its Origin is refused.
        security = TransportSecuritySettings(validate_host=False, allowed_origins=[public_url] if public_url else [])
        self._app = server.streamable_http_app(json_response=True, stateless_http=True, transport_security=security)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._app.router.lifespan_context(self._app):
            await self._app(scope, receive, send)
