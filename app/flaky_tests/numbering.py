"""Numbers tests, and keeps sets of them as compressed bitmaps."""

import hashlib
import zlib
from collections.abc import Collection, Iterable, Mapping

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.flaky_tests.tables import KnownTest, Reading, Roster

_BATCH = 5000

# The name and file of each test, by its key.
Tests = Mapping[str, tuple[str, str]]


class Members:
    def __init__(self, bitmap: bytes) -> None:
        self._bits = zlib.decompress(bitmap)

    def __contains__(self, number: int) -> bool:
        return number >> 3 < len(self._bits) and bool(self._bits[number >> 3] >> (number & 7) & 1)


def store_roster(project: Project, session: Session, tests: Tests) -> int:
    digest = hashlib.sha256("".join(sorted(tests)).encode()).hexdigest()
    if known := session.scalar(sa.select(Roster.id).filter_by(repository_id=project.id, digest=digest)):
        return known
    # Those whose executions have all been forgotten.
    unused = ~sa.exists().where(Reading.roster_id == Roster.id)
    session.connection().execute(sa.delete(Roster).where(Roster.repository_id == project.id, unused))
    roster = Roster(
        repository_id=project.id, digest=digest, bitmap=_pack(number_tests(project, session, tests).values())
    )
    session.add(roster)
    session.flush()
    return roster.id


def load_rosters(session: Session, ids: Iterable[int]) -> dict[int, Members]:
    rows = session.execute(sa.select(Roster.id, Roster.bitmap).where(Roster.id.in_(set(ids))))
    return {roster_id: Members(bitmap) for roster_id, bitmap in rows}


def number_tests(project: Project, session: Session, tests: Tests) -> dict[str, int]:
    """New tests get the next numbers, which is safe as a repository's writers take turns."""
    own, keys = KnownTest.repository_id == project.id, list(tests)
    numbers: dict[str, int] = {}
    for start in range(0, len(keys), _BATCH):
        batch = keys[start : start + _BATCH]
        known = sa.select(KnownTest.key, KnownTest.number).where(own, KnownTest.key.in_(batch))
        numbers.update((key, number) for key, number in session.execute(known))
    if new := [key for key in keys if key not in numbers]:
        following = session.scalar(sa.select(sa.func.max(KnownTest.number) + 1).where(own)) or 0
        numbers.update((key, number) for number, key in enumerate(new, following))
        rows = [{"key": key, "number": numbers[key], "name": tests[key][0], "file": tests[key][1]} for key in new]
        session.connection().execute(sa.insert(KnownTest).values(repository_id=project.id), rows)
    return numbers


def _pack(numbers: Collection[int]) -> bytes:
    bits = bytearray((max(numbers) >> 3) + 1)
    for number in numbers:
        bits[number >> 3] |= 1 << (number & 7)
    return zlib.compress(bits)
