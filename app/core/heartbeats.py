"""Which workers are alive. DBOS does not notice a dead one by itself."""

import sqlalchemy as sa

from app.core.database import Database
from app.core.tables import Worker

_UNIX_EPOCH_IN_JULIAN_DAYS = 2440587.5


def beat(database: Database, worker_id: str, valid_seconds: float) -> None:
    with database.write() as session:
        session.execute(database.upsert(Worker, {"id": worker_id, "expires_at": _now(database) + valid_seconds}))


def expired(database: Database) -> dict[str, float]:
    """Each with the seconds since."""
    query = sa.select(Worker.id, _now(database) - Worker.expires_at).where(Worker.expires_at <= _now(database))
    with database.read() as session:
        return dict(session.execute(query).all())


def alive(database: Database) -> int:
    with database.read() as session:
        return session.scalar(sa.select(sa.func.count()).where(Worker.expires_at > _now(database))) or 0


def forget(database: Database, worker_id: str) -> None:
    with database.write() as session:
        session.execute(sa.delete(Worker).where(Worker.id == worker_id, Worker.expires_at <= _now(database)))


def _now(database: Database) -> sa.ColumnElement[float]:
    if database.is_sqlite:
        return (sa.func.julianday("now", type_=sa.Double) - _UNIX_EPOCH_IN_JULIAN_DAYS) * 86400
    return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)
