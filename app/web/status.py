"""The status page."""

from fastapi import APIRouter, HTTPException, Response

from app.web.access import SignedIn
from app.web.api.access import AppRights
from app.web.api.rights import Role
from app.web.health_checks import Health, check_up
from app.web.home import served_projects

router = APIRouter()


@router.get("/status")
def status(view: SignedIn, rights: AppRights) -> Response:
    served = served_projects(view.services)
    roles = (rights.role(project, view.visitor) for project in served)
    # Until the first repository is known, GitHub cannot be asked who administers one.
    if served and not view.visitor.is_admin and not any(role == Role.ADMIN for role in roles):
        raise HTTPException(403, "This page is for whoever runs citriage, and for its repositories' administrators.")
    checks = check_up(view.services)
    faults = [check for check in checks if check.health == Health.BROKEN]
    state = {"is_connected": view.services.settings.is_connected, "awaits_work": not faults and not served}
    return view.page("status.html", checks=checks, faults=faults, **state)
