"""A month of one repository's CI, written straight to the database, for the benchmark of the pages."""

import hashlib
from collections import defaultdict
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from random import Random
from typing import Any

import sqlalchemy as sa

from app.builds.diff import Diff
from app.builds.finding_tables import StoredFinding
from app.builds.project import Project
from app.builds.pull_tables import Comparison, Pull, PullCommit
from app.builds.subjects import ON_BRANCH, PULL_PREFIX
from app.builds.tables import BaseCommit, Commit, Execution, Job, Run
from app.cli.demo.samples import REPOSITORY, sample_log
from app.core.columns import Table
from app.flaky_tests.numbering import store_roster
from app.flaky_tests.tables import Reading, Record, Source, StoredFailure
from app.integrations.providers import actions
from app.triage.assessment import Failure, Judgement
from app.triage.case import Ruling, Standing
from app.triage.tables import StoredVerdict, VerdictChange
from classifiers.diagnosis import diagnose
from classifiers.models import Finding, Verdict
from classifiers.reports.identity import identify
from classifiers.signatures import VERSION

MACHINES, SIGNATURES, OPEN_PULLS, TESTS = 12, 600, 200, 20_000
FAILING_SHARE = 0.05
# The newest commits fail in at least so many jobs, so that their pages have something to do.
FAILING_NOW = 5
DIFF = asdict(Diff(["src/solver.cpp"]))


def name_of_test(number: int) -> str:
    return f"tests/test_part_{number // 100}.py::test_case_{number}"


class Month:
    """Every fifth commit is on the base branch; the others are pull requests', two each. Flaky jobs are rerun."""

    def __init__(self, project: Project, jobs: int, jobs_per_run: int) -> None:
        self.project, self.chance, self.jobs = project, Random(1), range(1, jobs_per_run + 1)
        self.rows: dict[type[Table], list[dict[str, Any]]] = defaultdict(list)
        names = ("conda", "cusparse", "pytest", "licence")
        samples = [diagnose([sample_log(name).encode()]).findings[0] for name in names]
        self.findings = [
            replace(sample, signature=f"v{VERSION}-{n:020x}", test=sample.test and name_of_test(n), tests=())
            for n, sample in enumerate(samples * (SIGNATURES // len(samples)))
        ]
        with project.write() as session:
            tests = {identify(name): (name, "") for name in map(name_of_test, range(TESTS))}
            self.roster_id = store_roster(project, session, tests)
        # The number of each test that has failed, with the job in which it did.
        self.failed_tests: set[tuple[int, int]] = set()
        for job in self.jobs:
            self.add(Job, id=job, provider=actions.NAME, workflow="CI", name=f"job {job}", family=f"job {job}")
        self.runs = jobs // jobs_per_run // 5 * 5
        for run in range(self.runs):
            self.add_commit(run, project.now() - timedelta(days=29) * (1 - run / self.runs) - timedelta(hours=1))
        for number, job in self.failed_tests:
            self.add_record(number, job)

    def add(self, table: type[Table], **values: Any) -> None:
        self.rows[table].append({"repository_id": self.project.id, **values})

    def add_commit(self, run: int, at: datetime) -> None:
        sha, base, number = _sha(run), _sha(run - run % 5), None if run % 5 == 0 else (run - run // 5 + 1) // 2
        self.add(Commit, sha=sha, first_seen_at=at, changed_at=at)
        if number is None:
            self.add(BaseCommit, branch="main", sha=sha, arrived_at=at, first_run=str(run), message="A change")
        else:
            self.add(PullCommit, sha=sha, number=number, base_sha=base)
            self.add(Comparison, sha=sha, branch="main", merge_base_sha=base, merge_base_at=at, diff=DIFF)
        if number and run % 5 in (2, 4):
            head = {"head_sha": sha, "head_branch": f"b{number}", "head_repository": REPOSITORY, "updated_at": at}
            who = {"author": f"author-{number % 40}", "author_is_trusted": True, "title": "A change", "url": ""}
            is_open = self.runs * 2 // 5 - number < OPEN_PULLS
            self.add(Pull, number=number, is_open=is_open, base_branch="main", base_sha=base, labels=[], **head, **who)
        doomed = FAILING_NOW if run >= self.runs - 5 else 0
        failing = [job <= doomed or self.chance.random() < FAILING_SHARE for job in self.jobs]
        attempts = [self.add_job(run, job, at, number, fails) for job, fails in enumerate(failing, 1)]
        kind = {"event": "pull_request" if number else "push", "base_branch": None if number else "main"}
        result = {"attempt": max(attempts), "state": "failed" if any(failing) else "passed", "created_at": at}
        self.add(
            Run, id=run + 1, provider=actions.NAME, provider_id=str(run), workflow="CI", head_sha=sha, **kind, **result
        )

    def add_job(self, run: int, job: int, at: datetime, number: int | None, fails: bool) -> int:
        """Return its number of attempts."""
        execution_id = self.add_execution(run, job, at, 1, "failed" if fails else "passed")
        # A few signatures account for most failures, as in real CI.
        kind = int(SIGNATURES ** self.chance.random()) - 1
        finding = self.findings[kind]
        report = {"source": Source.REPORT, "roster_id": self.roster_id, "failed": int(fails and bool(finding.test))}
        self.rows[Reading].append({"execution_id": execution_id, **report})
        if not fails:
            return 1
        self.add_finding(execution_id, finding)
        if finding.test:
            failure = {"signature": finding.signature, "message": finding.text, "retried": False}
            self.add(StoredFailure, execution_id=execution_id, number=kind, **failure)
            self.failed_tests |= set() if number else {(kind, job)}
        is_rerun = finding.verdict == Verdict.FLAKY
        for standing in ("tentative", "checking", "confirmed")[: 3 if is_rerun else 1] if number else ():
            verdict = {"verdict": finding.verdict, "standing": standing, "evidence": [], "changed_at": at}
            self.add(VerdictChange, sha=_sha(run), pull_number=number, execution_id=execution_id, **verdict)
        ruling = Ruling(finding.verdict, Standing.CONFIRMED if is_rerun else Standing.TENTATIVE, ())
        judgement = asdict(Judgement(ruling=ruling, failures=(Failure(finding, ruling, execution_id),)))
        stored = {"verdict": ruling.verdict, "standing": ruling.standing, "observed": "", "rules": ""}
        subject = f"{PULL_PREFIX}{number}" if number else ON_BRANCH
        self.add(
            StoredVerdict, sha=_sha(run), subject=subject, execution_id=execution_id, judgement=judgement, **stored
        )
        if is_rerun:
            self.add_execution(run, job, at + timedelta(minutes=20), 2, "passed")
        return 1 + is_rerun

    def add_execution(self, run: int, job: int, at: datetime, attempt: int, state: str) -> int:
        number, end = len(self.rows[Execution]) + 1, at + timedelta(minutes=1 + job % 20)
        keys = {"id": number, "job_id": job, "run_id": run + 1, "provider_id": str(number), "attempt": attempt}
        times = {"created_at": at, "started_at": at, "completed_at": end, "examined_at": end}
        rest = {"labels": [], "failed_steps": [], "skipped_steps": [], "url": "", "notes_id": ""}
        machine = f"gpu-{self.chance.randrange(MACHINES)}"
        self.add(Execution, head_sha=_sha(run), machine=machine, state=state, **keys, **times, **rest)
        return number

    def add_finding(self, execution_id: int, finding: Finding) -> None:
        self.add(StoredFinding, execution_id=execution_id, rank=0, **StoredFinding.columns_of(finding))

    def add_record(self, number: int, job: int) -> None:
        story = {"health": "flaky", "runs": self.runs // 5, "failures": 1, "passes": 0, "flaky_signatures": []}
        cost = {"pulls_blocked": [1, 2], "seconds_lost": 600}
        self.add(Record, number=number, workflow="CI", family=f"job {job}", **story, **cost)

    def store(self) -> None:
        with self.project.write() as session:
            order = [table.name for table in Table.metadata.sorted_tables]
            for table in sorted(self.rows, key=lambda table: order.index(table.__tablename__)):
                session.execute(sa.insert(table), self.rows[table])
        self.project.services.database.refresh_statistics()


def _sha(run: int) -> str:
    return hashlib.sha256(str(run).encode()).hexdigest()[:40]
