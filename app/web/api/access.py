"""Who may read a repository's data, and who is an administrator."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.builds.project import Project
from app.builds.repositories import find_project
from app.builds.services import Services
from app.core.errors import Postponed, RemoteError
from app.web.api import personal_tokens
from app.web.api.rights import Rights, Role
from app.web.api.visitors import COOKIE, TOKEN_HOLDER, Visitor, find_visitor, is_api_token

NO_SUCH_REPOSITORY = "No such repository, or it is private and needs a sign-in, a personal token or CITRIAGE_API_TOKEN."
_bearer = HTTPBearer(auto_error=False, description="A personal token, or the value of CITRIAGE_API_TOKEN")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
# A random token this long needs no rate limit, so a guesser behind the same proxy cannot lock its holder out.
UNGUESSABLE_LENGTH = 32


def get_services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


AppServices = Annotated[Services, Depends(get_services)]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


def is_admin(request: Request, services: AppServices, given: Bearer) -> bool:
    if given is None or given.credentials.startswith(personal_tokens.PREFIX):
        return False
    is_right = is_api_token(services, given.credentials)
    if is_right and len(given.credentials) >= UNGUESSABLE_LENGTH:
        return True
    if not request.app.state.sign_in_limits.attempt(request, is_right):
        raise HTTPException(401, "The token is not CITRIAGE_API_TOKEN.", _CHALLENGE)
    return True


def require_admin(admin: Annotated[bool, Depends(is_admin)]) -> None:
    if not admin:
        raise HTTPException(401, "This needs CITRIAGE_API_TOKEN as a bearer token.", _CHALLENGE)


def get_rights(request: Request) -> Rights:
    rights: Rights = request.app.state.rights
    return rights


def get_visitor(request: Request, services: AppServices, given: Bearer) -> Visitor:
    """A cookie lets its holder read. Whatever acts through the API ignores it, so no other site can."""
    return token_holder(request, services, given) if given else find_visitor(services, request.cookies.get(COOKIE, ""))


def token_holder(request: Request, services: AppServices, given: Bearer) -> Visitor:
    if given is None:
        raise HTTPException(401, "This needs a personal token as a bearer token. Make one at /tokens.", _CHALLENGE)
    if is_admin(request, services, given):
        return Visitor(TOKEN_HOLDER, is_admin=True)
    if (holder := personal_tokens.find_holder(services, given.credentials)) is None:
        raise HTTPException(401, "This personal token has expired or was revoked. Make one at /tokens.", _CHALLENGE)
    return holder


AppRights = Annotated[Rights, Depends(get_rights)]
CurrentVisitor = Annotated[Visitor, Depends(get_visitor)]


def readable_project(
    owner: str, repo: str, services: AppServices, visitor: CurrentVisitor, rights: AppRights
) -> Project:
    try:
        project = find_project(services, f"{owner}/{repo}")
    except (RemoteError, Postponed):
        raise HTTPException(503, "GitHub could not be asked who owns the App.") from None
    # The same answer for both, so that it does not reveal which private repositories exist.
    if project is None or not rights.can_read(project, visitor):
        raise HTTPException(404, NO_SUCH_REPOSITORY)
    return project


ReadableProject = Annotated[Project, Depends(readable_project)]


def is_writer(project: ReadableProject, visitor: CurrentVisitor, rights: AppRights) -> bool:
    return rights.role(project, visitor) >= Role.WRITE


IsWriter = Annotated[bool, Depends(is_writer)]
