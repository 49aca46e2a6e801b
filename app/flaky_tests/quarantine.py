"""Tests whose failures `citriage gate` lets through, for a while. They keep running, and no verdict changes."""

from collections import defaultdict
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.core.errors import RemoteError
from app.flaky_tests.classification import Health
from app.flaky_tests.owners import PLACES, CodeOwners
from app.flaky_tests.tables import KnownTest, Quarantine, Record
from app.flaky_tests.tasks import FlakeWork
from classifiers.masking import mask_text
from classifiers.reports.identity import identify

MAX_REASON = 500


def find_test(project: Project, session: Session, name_or_key: str) -> KnownTest | None:
    query = sa.select(KnownTest).filter_by(repository_id=project.id)
    return session.scalar(query.where(KnownTest.key.in_((name_or_key, identify(name_or_key)))))


def quarantined(project: Project, session: Session) -> list[tuple[KnownTest, Quarantine]]:
    is_test = (KnownTest.repository_id == project.id) & (KnownTest.number == Quarantine.number)
    query = sa.select(KnownTest, Quarantine).select_from(Quarantine).join(KnownTest, is_test)
    query = query.where(Quarantine.repository_id == project.id, Quarantine.expires_at > project.now())
    return [(test, row) for test, row in session.execute(query.order_by(KnownTest.name))]


def quarantine(project: Project, session: Session, test: KnownTest, reason: str, login: str, days: int | None) -> None:
    now = project.now()
    row = session.get(Quarantine, (project.id, test.number))
    if row is None or row.expires_at <= now:
        row = session.merge(Quarantine(repository_id=project.id, number=test.number, started_at=now))
    row.reason, row.login, row.signatures, row.owners = mask_text(reason)[:MAX_REASON], login, None, None
    row.expires_at = now + timedelta(days=days or project.options.tests.quarantine_days)
    project.schedule(session, FlakeWork.APPLY_POLICY)


def release(project: Project, session: Session, test: KnownTest) -> bool:
    """Return whether it was quarantined."""
    row = session.get(Quarantine, (project.id, test.number))
    if row is None or row.expires_at <= project.now():
        return False
    row.expires_at = project.now()
    return True


def apply_policy(project: Project) -> None:
    """The policy quarantines a test once for each time that it turns flaky, and never one that is broken."""
    with project.write() as session:
        records: dict[int, list[Record]] = defaultdict(list)
        for record in session.scalars(sa.select(Record).filter_by(repository_id=project.id)):
            records[record.number].append(record)
        rows = {row.number: row for row in session.scalars(sa.select(Quarantine).filter_by(repository_id=project.id))}
        for number in records.keys() | rows.keys():
            _apply(project, session, number, records[number], rows.get(number))
    _find_owners(project)


def fetch_code_owners(project: Project) -> CodeOwners:
    try:
        return CodeOwners(next((text for text in map(project.api.file, PLACES) if text is not None), b""))
    except RemoteError as error:
        if not error.is_refusal:
            raise
        return CodeOwners(b"")


def _apply(project: Project, session: Session, number: int, records: list[Record], row: Quarantine | None) -> None:
    now, options = project.now(), project.options.tests
    flaky = [record for record in records if record.health == Health.FLAKY]
    is_broken = any(record.health == Health.BROKEN for record in records)
    signatures = sorted({signature for record in flaky for signature in record.flaky_signatures})
    is_wanted = options.quarantine and not project.shadow and bool(signatures) and not is_broken
    if row is None:
        if is_wanted:
            failures, runs = sum(record.failures for record in flaky), sum(record.runs for record in flaky)
            reason = f"Flaky: it failed {failures} of {runs} runs on {project.repository.default_branch}."
            times = {"started_at": now, "expires_at": now + timedelta(days=options.quarantine_days)}
            session.add(
                Quarantine(repository_id=project.id, number=number, reason=reason, signatures=signatures, **times)
            )
    elif not flaky and not is_broken and (row.login is None or row.expires_at <= now):
        session.delete(row)
    elif row.login is None:
        row.signatures, row.expires_at = signatures, row.expires_at if is_wanted else min(now, row.expires_at)


def _find_owners(project: Project) -> None:
    with project.read() as session:
        ownerless = [test for test, row in quarantined(project, session) if row.owners is None]
    if ownerless:
        owners = fetch_code_owners(project)
        with project.write() as session:
            for test in ownerless:
                update = sa.update(Quarantine).filter_by(repository_id=project.id, number=test.number)
                session.execute(update.values(owners=owners.of(test.name, test.file)))
