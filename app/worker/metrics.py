"""Prometheus metrics. They are read from the database, so every process gives the same ones."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate

import sqlalchemy as sa
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from sqlalchemy.orm import Session

from app.builds.services import Services
from app.core import heartbeats
from app.core.tables import OpenTask
from app.integrations.github.tables import Spending
from app.worker import counters
from app.worker.tables import Delivery, Tally
from classifiers.models import Verdict


@dataclass(frozen=True)
class Backlog:
    deliveries: int
    tasks: int
    oldest_seconds: float


def backlog(session: Session, now: datetime) -> Backlog:
    unread = sa.select(sa.func.count(), sa.func.min(Delivery.received_at)).where(Delivery.read_at.is_(None))
    due = sa.select(sa.func.count(), sa.func.min(OpenTask.due_at))
    due = due.where(OpenTask.waiting_ticket.is_not(None), OpenTask.due_at <= now)
    (deliveries, received_at), (tasks, due_at) = session.execute(unread).one(), session.execute(due).one()
    return Backlog(deliveries, tasks, (now - min(received_at or now, due_at or now)).total_seconds())


class Metrics(Collector):
    def __init__(self, services: Services) -> None:
        self._services = services

    def collect(self) -> Iterator[Metric]:
        database, now = self._services.database, self._services.clock.now()
        yield GaugeMetricFamily("citriage_workers", "Workers that are alive", heartbeats.alive(database))
        with database.read() as session:
            yield from _work(session, now)
            yield from _tallies(session)
            yield from _budgets(session, now)


def _work(session: Session, now: datetime) -> Iterator[Metric]:
    waiting = backlog(session, now)
    failing = session.scalar(sa.select(sa.func.count()).where(OpenTask.error.is_not(None)))
    yield GaugeMetricFamily("citriage_backlog_deliveries", "Deliveries stored and not yet read", waiting.deliveries)
    yield GaugeMetricFamily("citriage_backlog_tasks", "Tasks that are due and not yet running", waiting.tasks)
    yield GaugeMetricFamily("citriage_backlog_age_seconds", "The wait of the oldest of either", waiting.oldest_seconds)
    yield GaugeMetricFamily("citriage_failing_tasks", "Tasks whose last run failed", failing)


def _tallies(session: Session) -> Iterator[Metric]:
    totals: dict[tuple[str, str], float] = defaultdict(float)
    for tally in session.scalars(sa.select(Tally)):
        totals[tally.name, tally.label] += tally.value
    verdicts = CounterMetricFamily("citriage_verdicts", "Verdicts given to jobs, changes included", labels=["verdict"])
    for verdict in Verdict:
        verdicts.add_metric([verdict], totals[counters.VERDICTS, verdict])
    yield verdicts
    counts = accumulate(totals[counters.COMMENT_SECONDS, str(bound)] for bound in counters.BUCKETS)
    yield HistogramMetricFamily(
        "citriage_time_to_comment_seconds",
        "From the end of a commit's first failed job to its comment",
        buckets=list(zip(map(floatToGoString, counters.BUCKETS), counts, strict=True)),
        sum_value=totals[counters.COMMENT_SECONDS_SUM, ""],
    )


def _budgets(session: Session, now: datetime) -> Iterator[Metric]:
    rows = list(
        session.scalars(sa.select(Spending).where(Spending.minute >= now - timedelta(hours=1)).order_by("minute"))
    )
    left = GaugeMetricFamily("citriage_github_requests_left", "As GitHub last said", labels=["account"])
    writes = GaugeMetricFamily("citriage_github_writes_last_hour", "GitHub allows 500", labels=["account"])
    for account, remaining in {row.account: row.remaining for row in rows if row.remaining is not None}.items():
        left.add_metric([account], remaining)
    for account in {row.account for row in rows}:
        writes.add_metric([account], sum(row.writes for row in rows if row.account == account))
    yield from (left, writes)
