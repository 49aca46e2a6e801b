"""GPU runners, their probes, and CI's own machines."""

from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Query, Response

from app.probes.draining import drains_of
from app.probes.queries import open_probes, recent_results, visible_runners
from app.probes.tables import Probe
from app.web.access import Reader
from app.web.log_visibility import sees_all_excerpts
from app.web.machines import machines_of
from app.web.period import Recent

router = APIRouter()


@router.get("/repos/{owner}/{repo}/runners")
def runners(view: Reader, period: Recent, probe: Annotated[int, Query(ge=0, lt=2**63)] = 0) -> Response:
    """`probe` is shown first, however old it is."""
    project = view.project
    with project.read() as session:
        asked_for = session.scalars(sa.select(Probe).filter_by(repository_id=project.id, id=probe))
        return view.page(
            "runners.html",
            period=period,
            runners=visible_runners(project, session),
            drains=drains_of(project, session),
            queue=open_probes(project, session),
            results=list(dict.fromkeys([*asked_for, *recent_results(project, session)])),
            machines=machines_of(project, session, period),
            # A probe's parameters come from logs, and one probe can serve several CI systems.
            sees_details=sees_all_excerpts(view),
        )
