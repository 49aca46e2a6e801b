"""The days that a page looks back over, and SQL about time that works on both databases."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated

import sqlalchemy as sa
from fastapi import Depends, Query

from app.builds.project import Project
from app.builds.tables import Execution
from app.integrations.providers.interface import State
from app.web.api.access import AppServices

DAY = sa.cast(sa.func.date(Execution.completed_at), sa.Text)


@dataclass(frozen=True)
class Period:
    days: int
    today: date

    @property
    def dates(self) -> list[date]:
        return [self.today - timedelta(days=back) for back in reversed(range(self.days))]

    @property
    def start(self) -> datetime:
        return datetime.combine(self.dates[0], time(), UTC)

    def failures(self, project: Project) -> sa.ColumnElement[bool]:
        """For a query on Execution."""
        return sa.and_(
            Execution.repository_id == project.id, Execution.state == State.FAILED, Execution.completed_at >= self.start
        )


def _period(services: AppServices, days: Annotated[int, Query(ge=1, le=90)] = 30) -> Period:
    return Period(days, services.clock.now().date())


Recent = Annotated[Period, Depends(_period)]


def seconds_taken(project: Project) -> sa.ColumnElement[float]:
    if project.services.database.is_sqlite:
        days = sa.func.julianday(Execution.completed_at, type_=sa.Double) - sa.func.julianday(Execution.started_at)
        return days * 86400
    return sa.cast(sa.extract("epoch", Execution.completed_at - Execution.started_at), sa.Double)
