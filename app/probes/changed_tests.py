"""Stresses the tests that a pull request adds or changes, once CI has passed a job that runs them."""

from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.snapshot import Snapshot
from app.builds.subjects import Subject
from app.builds.tables import Execution
from app.core.tasks import Work
from app.integrations.providers.interface import State
from app.probes import questions
from app.probes.planning import fetch_tests, is_vouched
from app.probes.queries import granted_runners
from app.probes.queueing import enqueue
from app.probes.tables import OPEN, ChangedTests, Probe
from app.probes.tests_in_source import changed_tests, is_test_file
from gpu_probes.models import InvalidValueError, Outcome, ProbeResult

# Each costs a request to GitHub.
MAX_FILES = 20


@dataclass(frozen=True)
class Stressed:
    test: str
    result: ProbeResult

    @property
    def has_failed(self) -> bool:
        return self.result.outcome == Outcome.REPRODUCED

    @property
    def first_failure(self) -> list[str]:
        stress = self.result.stress
        return (stress.polluted or stress.head).output.splitlines() if stress else []


@dataclass(frozen=True)
class StressReport:
    # Those that failed come first.
    tests: tuple[Stressed, ...] = ()
    waiting: int = 0
    left_out: int = 0
    is_requested: bool = False

    @property
    def failed(self) -> int:
        return sum(test.has_failed for test in self.tests)

    @property
    def is_news(self) -> bool:
        """Whether it is worth a comment by itself."""
        return bool(self.failed) or self.is_requested


def passed_job(project: Project, snapshot: Snapshot) -> Execution | None:
    """It shows that the tests build, and on what kind of machine they run."""
    passed = (job.latest for job in snapshot.current(State.PASSED))
    return next((each for each in passed if questions.is_replayed(each, project.options.probes)), None)


def is_due(project: Project, subject: Subject, snapshot: Snapshot) -> bool:
    options, pull = project.options.probes, subject.pull
    if not (options.stress and pull and pull.is_open and pull.head_sha == subject.sha) or project.shadow:
        return False
    with project.read() as session:
        row = session.get(ChangedTests, (project.id, subject.sha))
        is_wanted = row.probe_ids is None if row else options.is_automatic("stress") and options.stress.tests > 0
        return is_wanted and bool(passed_job(project, snapshot) and granted_runners(project, session))


def request_stress(project: Project, session: Session, sha: str, even_if_answered: bool) -> bool:
    """Return False if the tests are left with the answers that they have."""
    row = session.get(ChangedTests, (project.id, sha)) or ChangedTests(repository_id=project.id, sha=sha)
    session.add(row)
    row.is_requested = True
    project.schedule(session, Work.JUDGE, sha)
    probes = _probes(session, row)
    if any(probe.state in OPEN for probe in probes):
        return True
    if probes and all(probe.is_conclusive for probe in probes) and not even_if_answered:
        return False
    row.probe_ids = None
    return True


def start_stress(project: Project, subject: Subject, snapshot: Snapshot) -> None:
    options, job = project.options.probes, passed_job(project, snapshot)
    if not (options.stress and job and subject.pull and is_due(project, subject, snapshot)):
        return
    if not is_vouched(project, subject):
        return
    compared = project.api.compare(subject.branch, subject.sha)
    need, base, asked = questions.job_setting({}, job, options), compared.merge_base_commit.sha, []
    for file in [file for file in compared.files if is_test_file(file.filename)][:MAX_FILES]:
        tests = fetch_tests(project, file.filename, subject.sha)
        for test in changed_tests(tests, file.patch):
            with suppress(InvalidValueError):
                question = questions.question_about_test(project, "stress", test, need, base, subject.sha)
                asked.append(questions.with_others(question, tests))
    with project.write() as session:
        row = session.merge(ChangedTests(repository_id=project.id, sha=subject.sha))
        started = asked[: options.stress.tests]
        row.probe_ids = [enqueue(project, session, question, subject.pull.number).id for question in started]
        row.left_out = len(asked) - len(started)
        project.schedule(session, Work.JUDGE, subject.sha)


def stress_report(project: Project, sha: str) -> StressReport | None:
    with project.read() as session:
        row = session.get(ChangedTests, (project.id, sha))
        if row is None or row.probe_ids is None or not (row.probe_ids or row.is_requested):
            return None
        probes = _probes(session, row)
    tests = [Stressed(probe.params["test"], result) for probe in probes if (result := probe.result)]
    tests.sort(key=lambda test: not test.has_failed)
    waiting = sum(probe.state in OPEN for probe in probes)
    return StressReport(tuple(tests), waiting, row.left_out + len(probes) - len(tests) - waiting, row.is_requested)


def _probes(session: Session, row: ChangedTests) -> list[Probe]:
    return list(session.scalars(sa.select(Probe).where(Probe.id.in_(row.probe_ids or ())).order_by(Probe.id)))
