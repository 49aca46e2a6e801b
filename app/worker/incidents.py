"""What is wrong in a repository right now that whoever keeps CI healthy should hear of."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.finding_tables import StoredFinding
from app.builds.project import Project
from app.builds.tables import Execution, Run
from app.integrations.providers.interface import State
from app.integrations.providers.registry import provider_names
from app.probes.draining import drains_of
from app.probes.queries import visible_runners
from app.triage import other_pulls
from classifiers.models import Kind, Verdict

# An outage that nothing has hit for this long is taken to be over.
OUTAGE_SPAN = timedelta(hours=12)
# GitHub itself gives up on a queued job after a day.
QUEUE_SPAN = timedelta(days=1)
# A run that is older has no queued job that matters.
RUN_SPAN = timedelta(days=3)


@dataclass(frozen=True)
class Trouble:
    key: str
    # Plain text.
    message: str
    # Empty if its end is no news.
    recovery: str
    url: str = ""


def troubles(project: Project) -> list[Trouble]:
    with project.read() as session:
        checks = (_outages, _stuck_queue, _sick_runners, _drains)
        return [trouble for check in checks for trouble in check(project, session)]


def _outages(project: Project, session: Session) -> Iterator[Trouble]:
    since = project.now() - OUTAGE_SPAN
    query = sa.select(StoredFinding).join(Execution).where(Execution.completed_at > since)
    query = query.where(
        StoredFinding.repository_id == project.id, StoredFinding.verdict.in_((Verdict.FLAKY, Verdict.INFRA))
    )
    rows = {row.error: row for row in session.scalars(query) if row.error}
    findings = {key: row.finding for key, row in rows.items() if row.finding.kind in (Kind.NETWORK, Kind.MACHINE)}
    # Several errors of one rule, such as each package of a channel, are one piece of news.
    announced: set[str | None] = set()
    for error, hits in other_pulls.load_hits(project, session, set(findings), since).items():
        finding = findings[error]
        latest = next((hit.at for hit in hits if other_pulls.burst(hits, hit.at)), None)
        outage = other_pulls.outage(session, hits, [latest], None) if latest else None
        if outage and not outage.is_over and finding.rule not in announced:
            announced.add(finding.rule)
            message = f"An outage has hit {outage.pulls} pull requests. {finding.title}."
            yield Trouble(f"outage/{finding.rule}", message, f"The outage is over ({finding.title}).", outage.url)


def _stuck_queue(project: Project, session: Session) -> Iterator[Trouble]:
    now, minutes = project.now(), project.options.queued_minutes
    query = (
        sa.select(Execution)
        .join(Execution.run)
        .where(
            Execution.repository_id == project.id,
            Execution.state == State.QUEUED,
            (Execution.attempt == Run.attempt) | Run.provider.in_(provider_names(lambda p: p.reruns_by == "job")),
            Run.state.in_((State.QUEUED, State.RUNNING)),
            Run.created_at > now - RUN_SPAN,
            Execution.created_at.between(now - QUEUE_SPAN, now - timedelta(minutes=minutes)),
        )
    )
    if oldest := session.scalar(query.order_by(Execution.created_at).limit(1)):
        labels = f" (labels: {', '.join(oldest.labels)})" if oldest.labels else ""
        message = f"The queue is stuck: {oldest.job.name} has waited over {minutes} minutes for a runner{labels}."
        yield Trouble("queue", message, "The queue is moving again.", oldest.url)


def _sick_runners(project: Project, session: Session) -> Iterator[Trouble]:
    for runner in visible_runners(project, session):
        if runner.sick_since:
            name = f"The GPU runner {runner.name}"
            yield Trouble(f"runner/{runner.name}", f"{name} failed its health probe.", f"{name} is healthy again.")


def _drains(project: Project, session: Session) -> Iterator[Trouble]:
    for name, drain in drains_of(project, session).items():
        if drain.drained_at:
            message = f"The machine {name} is drained: it lost the labels {', '.join(drain.labels or ())}."
            yield Trouble(f"drained/{name}", message, f"The machine {name} has its labels back.")
        if drain.obstacle:
            state = "cannot get its labels back" if drain.drained_at else "is not drained"
            yield Trouble(f"drain-obstacle/{name}", f"The machine {name} {state}: {drain.obstacle}.", "")
