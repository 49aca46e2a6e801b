"""Test results, flaky tests and quarantine, as JSON."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.flaky_tests.classification import Health
from app.flaky_tests.overview import environments_of, histories, list_tests, visible_tests, ways
from app.flaky_tests.quarantine import find_test, quarantine, quarantined, release
from app.flaky_tests.tables import KnownTest, Quarantine
from app.flaky_tests.uploads import TOKEN_PREFIX
from app.flaky_tests.visibility import visibility
from app.web.api import uploads
from app.web.api.access import (
    AppRights,
    AppServices,
    IsWriter,
    ReadableProject,
    get_visitor,
    readable_project,
    require_admin,
)
from app.web.api.flaky_test_schemas import DetailsOut, HistoryOut, ListedOut, QuarantineIn, QuarantineOut
from app.web.api.rights import Role

router = APIRouter(prefix="/api/v1/repos/{owner}/{repo}", tags=["tests"])
router.include_router(uploads.router)


def known_test(project: Project, session: Session, name_or_id: str, is_writer: bool) -> KnownTest:
    """The same answer for a hidden test as for none."""
    if (test := find_test(project, session, name_or_id)) and visibility(project, session, is_writer)(test):
        return test
    raise HTTPException(404, "No report or log has named such a test yet.")


def _gate_reader(
    owner: str, repo: str, request: Request, services: AppServices, rights: AppRights, given: uploads.Bearer
) -> tuple[Project, bool]:
    """With whether it is a writer. `citriage gate` reads a private repository's quarantine with its upload token."""
    if given and given.credentials.startswith(TOKEN_PREFIX):
        return uploads.uploader(owner, repo, services, given).project, False
    visitor = get_visitor(request, services, given)
    project = readable_project(owner, repo, services, visitor, rights)
    return project, rights.role(project, visitor) >= Role.WRITE


@router.get("/tests", summary="The flaky, broken, recovered and quarantined tests, costliest first")
def get_tests(
    project: ReadableProject,
    is_writer: IsWriter,
    state: Health | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> list[ListedOut]:
    with project.read() as session:
        items = [item for item in visible_tests(project, session, is_writer) if state in (None, item.health)]
    return [ListedOut.of(item) for item in items[offset : offset + limit]]


@router.get("/tests/{test:path}", summary="One test's history in each environment, by its id or name")
def get_test(project: ReadableProject, is_writer: IsWriter, test: str) -> DetailsOut:
    with project.read() as session:
        (item,) = list_tests(project, session, known_test(project, session, test, is_writer))
        environments = environments_of(project, session, item)
        history = [HistoryOut.of(history) for history in histories(project, session, item, environments)]
        return DetailsOut(
            **vars(ListedOut.of(item)), history=history, signatures=ways(project, session, item, is_writer)
        )


@router.get("/quarantine", summary="The quarantined tests")
def get_quarantine(reader: Annotated[tuple[Project, bool], Depends(_gate_reader)]) -> list[QuarantineOut]:
    project, is_writer = reader
    with project.read() as session:
        is_visible = visibility(project, session, is_writer)
        # The gate needs only a hidden test's id.
        return [
            QuarantineOut.of(test if is_visible(test) else KnownTest(key=test.key, name="", file=""), row)
            for test, row in quarantined(project, session)
        ]


@router.post("/quarantine", status_code=201, summary="Quarantine a test", dependencies=[Depends(require_admin)])
def add_to_quarantine(project: ReadableProject, body: QuarantineIn) -> QuarantineOut:
    with project.write() as session:
        test = known_test(project, session, body.test, is_writer=True)
        quarantine(project, session, test, body.reason, "API token", body.days)
        return QuarantineOut.of(test, session.get_one(Quarantine, (project.id, test.number)))


@router.delete(
    "/quarantine/{test:path}", status_code=204, summary="End a quarantine", dependencies=[Depends(require_admin)]
)
def release_from_quarantine(project: ReadableProject, test: str) -> None:
    with project.write() as session:
        release(project, session, known_test(project, session, test, is_writer=True))
