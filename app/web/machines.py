"""CI machines that fail more than their peers."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.tables import Execution
from app.integrations.providers.interface import State
from app.web.period import Period
from app.web.totals import kept

# GitHub's hosted machines last for one job.
NAMED_MACHINE = sa.and_(Execution.machine != "", ~Execution.machine.startswith("GitHub Actions "))
# To stand out, a machine needs this many failures more than expected, and this many standard deviations more.
MIN_EXCESS, MIN_DEVIATIONS = 3, 3


@dataclass
class Machine:
    """Only jobs that other machines also ran are counted: a job that always fails says nothing about its machine."""

    name: str
    jobs: int = 0
    failures: int = 0
    # At the rate of its peers on the same jobs.
    expected: float = 0

    @property
    def deviations(self) -> float:
        return (self.failures - self.expected) / math.sqrt(self.expected + 1)

    @property
    def stands_out(self) -> bool:
        return self.failures - self.expected >= MIN_EXCESS and self.deviations >= MIN_DEVIATIONS


def machines_of(project: Project, session: Session, period: Period) -> list[Machine]:
    failed = sa.func.count(sa.case((Execution.state == State.FAILED, 1)))
    query = sa.select(Execution.machine, Execution.job_id, sa.func.count(), failed)
    query = query.where(Execution.repository_id == project.id, Execution.completed_at >= period.start, NAMED_MACHINE)
    query = query.where(Execution.state.in_((State.PASSED, State.FAILED))).group_by(Execution.machine, Execution.job_id)
    return kept(project, session, ("machines", period), lambda: compare_machines(session.execute(query)))


def compare_machines(counts: Iterable[tuple[str, int, int, int]]) -> list[Machine]:
    """From each machine's executions and failures per job. The worst comes first."""
    counts, all_runs, all_failures = list(counts), Counter[int](), Counter[int]()
    for _, job, runs, failures in counts:
        all_runs[job] += runs
        all_failures[job] += failures
    machines: dict[str, Machine] = defaultdict(lambda: Machine(""))
    for name, job, runs, failures in counts:
        if elsewhere := all_runs[job] - runs:
            machine = machines[name]
            machine.name, machine.jobs, machine.failures = name, machine.jobs + runs, machine.failures + failures
            machine.expected += runs * (all_failures[job] - failures) / elsewhere
    return sorted(machines.values(), key=lambda machine: (-machine.deviations, machine.name))
