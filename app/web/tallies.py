"""How many jobs of a commit stand where. Lists show the last recorded verdicts rather than derive each anew."""

from collections import Counter, defaultdict

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.snapshot import Attempts, group_attempts
from app.builds.tables import Execution, Job
from app.providers.interface import State
from app.repositories.project import Project
from app.triage.tables import VerdictChange
from classifiers.models import Verdict

# A pull request's number, and one of its commits.
Head = tuple[int, str]
_ORDER = ("legit", "unknown", "upstream", "infra", "flaky", "running", "cancelled", "passed")


def tallies_of(project: Project, session: Session, heads: list[Head]) -> dict[Head, dict[str, int]]:
    shas = [sha for _, sha in heads]
    weights = _representatives(project, session, shas)
    executions: dict[str, list[Execution]] = defaultdict(list)
    for execution in session.scalars(sa.select(Execution).where(Execution.id.in_(weights))):
        executions[execution.head_sha].append(execution)
    changes = sa.select(VerdictChange.pull_number, VerdictChange.execution_id, VerdictChange.verdict)
    changes = changes.where(VerdictChange.repository_id == project.id, VerdictChange.sha.in_(shas))
    verdicts = {(number, job): verdict for number, job, verdict in session.execute(changes.order_by(VerdictChange.id))}

    def tally(number: int, sha: str) -> dict[str, int]:
        counts = Counter[str]()
        for job in group_attempts(executions[sha]):
            verdict = verdicts.get((number, job.failed[0].id)) if job.failed else None
            counts[_standing(job, verdict)] += 0 if job.superseded else weights[job.latest.id]
        return {kind: counts[kind] for kind in _ORDER if counts[kind]}

    return {head: tally(*head) for head in heads}


def _representatives(project: Project, session: Session, shas: list[str]) -> Counter[int]:
    """The executions to load, and how many each stands for. Most jobs run once and do not fail; those are alike."""
    columns = (Execution.id, Execution.head_sha, Job.name, Execution.run_id, Execution.attempt, Execution.state)
    query = sa.select(*columns).join(Job).where(Execution.repository_id == project.id, Execution.head_sha.in_(shas))
    rows = session.execute(query).all()
    namesakes = Counter((sha, name) for _, sha, name, *_ in rows)
    first: dict[tuple[int, int, State], int] = {}
    return Counter(
        id_ if state == State.FAILED or namesakes[sha, name] > 1 else first.setdefault((run_id, attempt, state), id_)
        for id_, sha, name, run_id, attempt, state in rows
    )


def _standing(job: Attempts, verdict: Verdict | None) -> str:
    if job.state == State.FAILED or (verdict and not verdict.excuses):
        return verdict or Verdict.UNKNOWN
    return job.state if job.state.is_final else State.RUNNING
