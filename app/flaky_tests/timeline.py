"""One environment's executions on the default branch, from which any test's trials follow."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.tables import BaseCommit, Execution, Job, Run
from app.flaky_tests.classification import Trial
from app.flaky_tests.numbering import load_rosters
from app.flaky_tests.tables import Quarantine, Reading, Source, StoredFailure
from app.flaky_tests.tasks import Environment
from app.integrations.providers.interface import State

WINDOW = timedelta(days=90)
MAX_EXECUTIONS = 5000
_REVERT = re.compile(r"(?im)^(?:revert|back out|this reverts)\b")


@dataclass(slots=True)
class _Entry:
    id: int
    job_id: int
    passed: bool
    ended_at: datetime
    source: Source | None
    left_out: bool
    roster_id: int | None
    has_failures: bool
    # What a pass here looks like.
    trial: Trial
    # The roster of the job's previous report, or failing that of its first.
    likely_roster_id: int | None = None
    has_had_report: bool = False


class Timeline:
    """With `as_of`, it sees only what had finished by then. `without` is a commit to leave out."""

    def __init__(
        self,
        project: Project,
        session: Session,
        environment: Environment,
        as_of: datetime | None = None,
        without: str | None = None,
    ) -> None:
        self._entries = _load_entries(project, session, environment, as_of or project.now(), as_of, without)
        self._rosters = load_rosters(session, (entry.roster_id for entry in self._entries if entry.roster_id))
        self._failures: dict[int, dict[int, tuple[str | None, bool, list[str] | None]]] = defaultdict(dict)
        failures = sa.select(
            StoredFailure.number,
            StoredFailure.execution_id,
            StoredFailure.signature,
            StoredFailure.retried,
            StoredFailure.counts,
        )
        usable = StoredFailure.execution_id.in_([e.id for e in self._entries if e.has_failures and not e.left_out])
        for number, execution_id, signature, retried, counts in session.execute(failures.where(usable)):
            self._failures[number][execution_id] = (signature, retried, counts)
        quarantines = sa.select(Quarantine).filter_by(repository_id=project.id)
        self._quarantined = {row.number: (row.started_at, row.expires_at) for row in session.scalars(quarantines)}
        self.ended_at = {entry.trial.sha: entry.ended_at for entry in reversed(self._entries)}

    @property
    def failed_tests(self) -> set[int]:
        return set(self._failures)

    def trials(self, number: int) -> list[Trial]:
        """Oldest first."""
        failures = self._failures.get(number, {})
        rosters = {roster_id for roster_id, members in self._rosters.items() if number in members}
        presumed = set(self._presumed_passes(number, rosters))
        trials = []
        for _, group in groupby(self._entries, key=lambda entry: entry.trial.sha):
            entries = list(group)
            seen = {e.id for e in entries if not e.left_out and (e.id in failures or e.roster_id in rosters)}
            # A test may move between shards, so no job is presumed to have passed it if another had it, or may have.
            claimed = {e.job_id for e in entries if e.id in seen or (not e.passed and (e.left_out or not e.roster_id))}
            for entry in entries:
                if failure := failures.get(entry.id):
                    signature, retried, counts = failure
                    trials.append(
                        replace(
                            entry.trial, failed=True, signature=signature, retried=retried, counts=tuple(counts or ())
                        )
                    )
                elif entry.id in seen or (entry.id in presumed and claimed <= {entry.job_id}):
                    trials.append(entry.trial)
        return trials

    def _presumed_passes(self, number: int, rosters: set[int]) -> Iterator[int]:
        """Jobs that passed with no report read. Counting them keeps a sample from overstating the rate."""
        failures = self._failures.get(number, {})
        jobs = {entry.job_id for entry in self._entries if entry.id in failures}
        quarantine = self._quarantined.get(number)
        for entry in self._entries:
            if entry.passed and entry.id in failures:
                # Its failures do not fail the job, so from here on a job's pass says nothing.
                return
            if not entry.passed or entry.roster_id or (quarantine and quarantine[0] <= entry.ended_at <= quarantine[1]):
                continue
            if entry.source == Source.PRESUMED:
                if entry.likely_roster_id in rosters:
                    yield entry.id
            elif not entry.has_had_report and entry.job_id in jobs:
                yield entry.id


def _load_entries(
    project: Project,
    session: Session,
    environment: Environment,
    now: datetime,
    as_of: datetime | None,
    without: str | None,
) -> list[_Entry]:
    branch = project.repository.default_branch
    is_commit = (BaseCommit.repository_id == project.id) & (BaseCommit.branch == branch)
    own = (Execution.id, Execution.job_id, Execution.run_id, Execution.attempt, Execution.state, Execution.url)
    has_failures = sa.exists().where(StoredFailure.execution_id == Execution.id)
    read = (Reading.source, Reading.left_out, Reading.roster_id, has_failures)
    query = sa.select(*own, *read, Execution.head_sha, Execution.completed_at, Run.event, BaseCommit.message)
    query = query.select_from(Execution).join(Job).join(Run).outerjoin(Reading)
    query = query.join(BaseCommit, is_commit & (BaseCommit.sha == Execution.head_sha)).where(
        Job.repository_id == project.id,
        Job.workflow == environment.workflow,
        Job.family == environment.family,
        Run.base_branch == branch,
        Execution.state.in_((State.PASSED, State.FAILED)),
        Execution.completed_at >= now - WINDOW,
        Execution.completed_at <= as_of if as_of else sa.true(),
        Execution.head_sha != without if without else sa.true(),
    )
    order = (BaseCommit.arrived_at, BaseCommit.first_run, BaseCommit.sha, Execution.completed_at, Execution.attempt)
    rows = session.execute(query.order_by(*(column.desc() for column in order)).limit(MAX_EXECUTIONS)).all()[::-1]
    # Rows are unpacked, because reading thousands of them by name takes longer than the query.
    namesakes = Counter((job_id, run_id, attempt) for _, job_id, run_id, attempt, *_ in rows)
    ambiguous = {job_id for (job_id, _, _), count in namesakes.items() if count > 1}
    entries = []
    for id_, job_id, _, _, state, url, source, left_out, roster_id, failed, sha, ended_at, event, message in rows:
        # Jobs that share a name may differ in anything, so none is a repeat of another.
        job = id_ if job_id in ambiguous else (job_id, event)
        trial = Trial(sha, job=job, is_revert=bool(_REVERT.search(message)), url=url, execution_id=id_)
        passed = state == State.PASSED
        entries.append(_Entry(id_, job_id, passed, ended_at, source, bool(left_out), roster_id, failed, trial))
    _carry_rosters(entries)
    return entries


def _carry_rosters(entries: list[_Entry]) -> None:
    first = {entry.job_id: entry.roster_id for entry in reversed(entries) if entry.roster_id}
    latest: dict[int, int] = {}
    for entry in entries:
        if entry.roster_id:
            latest[entry.job_id] = entry.roster_id
        entry.likely_roster_id = latest.get(entry.job_id) or first.get(entry.job_id)
        entry.has_had_report = entry.job_id in latest
