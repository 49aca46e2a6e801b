"""What the pages, the API and the issues say about tests."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.log_visibility import may_see_excerpts
from app.builds.project import Project
from app.builds.tables import Execution, Job, Run
from app.flaky_tests.classification import Health, Story, Trial, classify
from app.flaky_tests.numbering import load_rosters
from app.flaky_tests.quarantine import quarantined
from app.flaky_tests.rates import interval
from app.flaky_tests.tables import FlakeIssue, KnownTest, Quarantine, Reading, Record, Roster, StoredFailure
from app.flaky_tests.tasks import Environment
from app.flaky_tests.timeline import WINDOW, Timeline
from app.flaky_tests.visibility import visibility
from classifiers.reports.identity import identify, without_parameters

_MAX_ENVIRONMENTS = 30
_MAX_WAYS = 20
_RECENT_READINGS = 10_000


@dataclass(frozen=True)
class Listed:
    """A test with its records, worst first."""

    test: KnownTest
    records: list[Record]
    quarantine: Quarantine | None
    issue_url: str | None

    @property
    def health(self) -> Health:
        return self.records[0].health if self.records else Health.HEALTHY

    @property
    def by_environment(self) -> dict[Environment, Record]:
        return {Environment(record.workflow, record.family): record for record in self.records}

    @property
    def affected(self) -> list[Record]:
        return [record for record in self.records if record.health == self.health]

    @property
    def runs(self) -> int:
        return sum(record.runs for record in self.affected)

    @property
    def failures(self) -> int:
        return sum(record.failures for record in self.affected)

    @property
    def rate(self) -> float | None:
        return self.failures / self.runs if self.runs else None

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.failures, self.runs)

    @property
    def pulls_blocked(self) -> list[int]:
        return sorted({number for record in self.records for number in record.pulls_blocked})

    @property
    def seconds_lost(self) -> int:
        return sum(record.seconds_lost for record in self.records)

    @property
    def first_flaky_sha(self) -> str | None:
        firsts = [(record.first_flaky_at, record.first_flaky_sha) for record in self.records if record.first_flaky_at]
        return min(firsts)[1] if firsts else None


@dataclass(frozen=True)
class History:
    environment: Environment
    health: Health
    story: Story
    trials: list[Trial]

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.story.failures, self.story.runs)


@dataclass(frozen=True)
class Way:
    """One way in which a test has failed."""

    signature: str | None
    message: str
    failures: int
    is_flaky: bool
    last_at: datetime | None
    last_url: str


def issue_key(test: KnownTest) -> str:
    return identify(without_parameters(test.name))


def list_tests(project: Project, session: Session, only: KnownTest | None = None) -> list[Listed]:
    """Those that are not healthy, or are quarantined. The costliest come first."""
    is_test = (KnownTest.repository_id == project.id) & (KnownTest.number == Record.number)
    query = sa.select(KnownTest, Record).select_from(Record).join(KnownTest, is_test)
    query = query.where(Record.repository_id == project.id, Record.health != Health.HEALTHY)
    records: dict[int, list[Record]] = defaultdict(list)
    held = {test.number: (test, row) for test, row in quarantined(project, session)}
    tests = {only.number: only} if only else {number: test for number, (test, _) in held.items()}
    for test, record in session.execute(query.where(Record.number == only.number) if only else query):
        tests[test.number] = test
        records[test.number].append(record)
    issues = {row.key: row.url for row in session.scalars(sa.select(FlakeIssue).filter_by(repository_id=project.id))}
    listed = [
        Listed(
            test,
            sorted(records[number], key=lambda r: (list(Health).index(r.health), r.workflow, r.family)),
            held[number][1] if number in held else None,
            issues.get(issue_key(test)) or None,
        )
        for number, test in tests.items()
    ]
    return sorted(
        listed, key=lambda item: (-len(item.pulls_blocked), -item.seconds_lost, -item.failures, item.test.name)
    )


def visible_tests(project: Project, session: Session, is_writer: bool) -> list[Listed]:
    is_visible = visibility(project, session, is_writer)
    return [item for item in list_tests(project, session) if is_visible(item.test)]


def environments_of(project: Project, session: Session, item: Listed) -> list[Environment]:
    """Those that run the test, worst first."""
    return list(dict.fromkeys([*item.by_environment, *_recent_environments(project, session, item.test)]))


def histories(project: Project, session: Session, item: Listed, environments: list[Environment]) -> list[History]:
    records, found = item.by_environment, []
    for environment in environments[:_MAX_ENVIRONMENTS]:
        trials, record = Timeline(project, session, environment).trials(item.test.number), records.get(environment)
        if trials or record:
            story = classify(trials)
            found.append(History(environment, record.health if record else story.health, story, trials))
    return found


def ways(project: Project, session: Session, item: Listed, is_writer: bool) -> list[Way]:
    """On any branch, most frequent first."""
    own = (StoredFailure.repository_id == project.id) & (StoredFailure.number == item.test.number)
    counts = sa.select(sa.func.count().label("count"), sa.func.max(StoredFailure.execution_id).label("last"))
    counted = counts.where(own).group_by(StoredFailure.signature).subquery()
    query = sa.select(StoredFailure, Execution, counted.c["count"]).select_from(StoredFailure).join(Execution)
    query = (
        query.join(counted, counted.c.last == Execution.id).where(own).order_by(counted.c["count"].desc(), Execution.id)
    )
    flaky = {signature for record in item.records for signature in record.flaky_signatures}
    return [
        Way(
            failure.signature,
            failure.message if may_see_excerpts(project, execution.job.provider, is_writer) else "",
            count,
            failure.signature in flaky,
            execution.completed_at,
            execution.url,
        )
        for failure, execution, count in session.execute(query.limit(_MAX_WAYS))
    ]


def recent_faults(project: Project, session: Session, is_writer: bool, limit: int = 5) -> list[tuple[Execution, str]]:
    """The reports that could not be read lately, and why."""
    query = sa.select(Execution, Reading.faults).join(Reading).where(Execution.repository_id == project.id)
    rows = session.execute(query.where(Reading.faults.is_not(None)).order_by(Reading.execution_id.desc()).limit(limit))
    return [(e, faults[0]) for e, faults in rows if faults and may_see_excerpts(project, e.job.provider, is_writer)]


def count_tests(project: Project, session: Session) -> int:
    return session.scalar(sa.select(sa.func.count()).where(KnownTest.repository_id == project.id)) or 0


def _recent_environments(project: Project, session: Session, test: KnownTest) -> list[Environment]:
    own_rosters = sa.select(Roster.id).filter_by(repository_id=project.id)
    readings = sa.select(Reading.execution_id, Reading.roster_id).where(Reading.roster_id.in_(own_rosters))
    newest = readings.order_by(Reading.execution_id.desc()).limit(_RECENT_READINGS).subquery()
    query = sa.select(Job.workflow, Job.family, newest.c.roster_id).distinct().select_from(newest)
    query = query.join(Execution, Execution.id == newest.c.execution_id).join(Job).join(Run)
    is_recent = Execution.completed_at >= project.now() - WINDOW
    rows = session.execute(query.where(is_recent, Run.base_branch == project.repository.default_branch)).all()
    rosters = load_rosters(session, (row.roster_id for row in rows))
    reporting = {Environment(row.workflow, row.family) for row in rows if test.number in rosters[row.roster_id]}
    # A test that only logs have named is in no roster.
    recorded = sa.select(Record.workflow, Record.family).filter_by(repository_id=project.id, number=test.number)
    return sorted(reporting | {Environment(*row) for row in session.execute(recorded)})
