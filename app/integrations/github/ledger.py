"""Counts writes in the database, because GitHub limits them per hour and does not say how many are left."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from app.core.database import Database
from app.integrations.github.tables import Spending


@dataclass(frozen=True)
class Ledger:
    database: Database
    account: str

    def writes_in_last_hour(self, now: datetime) -> int:
        query = sa.select(sa.func.sum(Spending.writes)).where(Spending.account == self.account)
        with self.database.read() as session:
            return int(session.scalar(query.where(Spending.minute >= now - timedelta(minutes=61))) or 0)

    def note(self, now: datetime, writes: int, remaining: int | None) -> None:
        row: dict[str, object] = {"account": self.account, "minute": now.replace(second=0, microsecond=0)}
        row |= {"writes": writes, "remaining": remaining}
        changes = {"writes": Spending.writes + writes, "remaining": sa.func.coalesce(remaining, Spending.remaining)}
        with self.database.write() as session:
            session.execute(self.database.upsert(Spending, row, **changes))
