"""The pages about tests."""

from collections import Counter
from collections.abc import Hashable
from typing import Annotated
from uuid import uuid4

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy.orm import Session

from app.bot.commands import record_command
from app.bot.tables import Origin
from app.builds.options import MAX_QUARANTINE_DAYS
from app.flaky_tests.classification import Health
from app.flaky_tests.overview import (
    Listed,
    count_tests,
    environments_of,
    histories,
    list_tests,
    recent_faults,
    visible_tests,
    ways,
)
from app.flaky_tests.quarantine import MAX_REASON, quarantine, release
from app.flaky_tests.tables import KnownTest
from app.flaky_tests.tasks import Environment
from app.web.access import Fields, Reader, RepositoryView, see_other
from app.web.api.access import AppRights
from app.web.api.flaky_tests import known_test
from app.web.api.rights import Rights, Role
from app.web.exports import csv_file
from app.web.totals import kept
from classifiers.masking import mask_text

PAGE_SIZE = 50
# Each reads thousands of runs, so the other environments are a link away.
HISTORIES_SHOWN = 2
_NEEDS_WRITE = "Changing a quarantine needs write access."
_COLUMNS = (
    *("id", "test", "state", "environments", "runs", "failures", "rate", "rate_low", "rate_high"),
    *("pulls_blocked", "seconds_lost", "first_flaky_sha", "quarantined_until", "owners"),
)

router = APIRouter(prefix="/repos/{owner}/{repo}/tests")


@router.get("")
def ranking(view: Reader, show: str = "", q: str = "", page: Annotated[int, Query(ge=1)] = 1) -> HTMLResponse:
    project = view.project
    with project.read() as session:
        everything = visible_tests(project, session, view.is_writer)
        known, faults = count_tests(project, session), recent_faults(project, session, view.is_writer)
    items = _chosen(everything, show, q)
    return view.page(
        "tests/list.html",
        items=items[(page - 1) * PAGE_SIZE : page * PAGE_SIZE],
        has_more=len(items) > page * PAGE_SIZE,
        states=Counter(item.health.value for item in everything),
        quarantined=sum(item.quarantine is not None for item in everything),
        pulls=len({number for item in everything for number in item.pulls_blocked}),
        known=known,
        faults=faults,
        show=show,
        q=q,
        page=page,
    )


@router.get("/export.csv")
def export(view: Reader, show: str = "", q: str = "") -> Response:
    with view.project.read() as session:
        items = _chosen(visible_tests(view.project, session, view.is_writer), show, q)
        return csv_file("tests", _COLUMNS, map(_row, items))


@router.get("/{test}")
def one_test(view: Reader, test: str, environment: str = "") -> HTMLResponse:
    """`environment` is shown first."""
    project = view.project
    with project.read() as session:
        (item,) = list_tests(project, session, known_test(project, session, test, view.is_writer))
        key: Hashable = ("environments", item.test.number, *item.by_environment)
        found = kept(project, session, key, lambda: environments_of(project, session, item))
        environments = sorted(found, key=lambda each: each.label != environment)
        shown = environments[:HISTORIES_SHOWN]
        key = ("histories", item.test.number, item.health, *shown)
        return view.page(
            "tests/test.html",
            item=item,
            histories=kept(project, session, key, lambda: histories(project, session, item, shown)),
            others=environments[HISTORIES_SHOWN:],
            ways=ways(project, session, item, view.is_writer),
            max_days=MAX_QUARANTINE_DAYS,
        )


@router.post("/{test}/quarantine")
def start_quarantine(view: Reader, test: str, fields: Fields, rights: AppRights) -> RedirectResponse:
    reason, days = " ".join(fields.get("reason", "").split()), fields.get("days", "").strip()
    login, known = _authorise(view, rights, "quarantine", test)
    if not reason or not (days.isdecimal() and len(days) < 4 and 1 <= int(days) <= MAX_QUARANTINE_DAYS):
        raise HTTPException(422, f"Give a reason, and from 1 to {MAX_QUARANTINE_DAYS} days.")
    with view.project.write() as session:
        quarantine(view.project, session, known, reason, login, int(days))
        _record(view, session, f"quarantine {known.key} {mask_text(reason)[:MAX_REASON]}")
    return see_other(f"{view.root}/tests/{known.key}")


@router.post("/{test}/release")
def end_quarantine(view: Reader, test: str, rights: AppRights) -> RedirectResponse:
    _, known = _authorise(view, rights, "unquarantine", test)
    with view.project.write() as session:
        refusal = None if release(view.project, session, known) else "The test is not quarantined."
        _record(view, session, f"unquarantine {known.key}", refusal)
    return see_other(f"{view.root}/tests/{known.key}")


def _authorise(view: RepositoryView, rights: Rights, verb: str, test: str) -> tuple[str, KnownTest]:
    project, login = view.project, view.visitor.login
    if login is None:
        raise HTTPException(403, _NEEDS_WRITE)
    # Asked every time, so that a right that was taken away is gone at once.
    is_writer = rights.role(project, view.visitor, afresh=True) >= Role.WRITE
    if not rights.can_read(project, view.visitor):
        raise HTTPException(404, "You can no longer read this repository.")
    with project.read() as session:
        known = known_test(project, session, test, is_writer)
    if not is_writer:
        with project.write() as session:
            _record(view, session, f"{verb} {known.key}", _NEEDS_WRITE)
        raise HTTPException(403, _NEEDS_WRITE)
    return login, known


def _record(view: RepositoryView, session: Session, text: str, refusal: str | None = None) -> None:
    """`text` gives the test by its id, as every reader sees the record."""
    who = {"origin": Origin.DASHBOARD, "login": view.visitor.login, "asked_at": view.project.now()}
    outcome = {"accepted": refusal is None, "note": refusal, "is_answered": True}
    record_command(view.project, session, f"dashboard/{uuid4()}", text, **who, **outcome)


def _chosen(items: list[Listed], show: str, text: str) -> list[Listed]:
    def is_shown(item: Listed) -> bool:
        return bool(item.quarantine) if show == "quarantined" else show not in list(Health) or item.health == show

    return [item for item in items if is_shown(item) and text.strip().casefold() in item.test.name.casefold()]


def _row(item: Listed) -> list[object]:
    environments = "; ".join(Environment(record.workflow, record.family).label for record in item.affected)
    rates = ["", "", ""] if item.rate is None else [round(rate, 4) for rate in (item.rate, *item.interval)]
    held = item.quarantine
    return [
        *(item.test.key, item.test.name, item.health.value, environments, item.runs, item.failures, *rates),
        *(len(item.pulls_blocked), item.seconds_lost, item.first_flaky_sha or ""),
        *((f"{held.expires_at:%Y-%m-%d}", " ".join(held.owners or [])) if held else ("", "")),
    ]
