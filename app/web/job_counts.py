"""How many jobs of a commit stand where."""

from collections import Counter, defaultdict

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.attempts import group_attempts
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.statuses import awaited_statuses
from app.builds.subjects import pull_subject
from app.builds.tables import Execution, Job, Status
from app.integrations.providers.interface import State
from app.triage.tables import StoredVerdict
from classifiers.models import Verdict

# A pull request's number, and one of its commits.
Head = tuple[int, str]
_ALLOWED = "allowed to fail"
_ORDER = ("legit", "unknown", "upstream", "infra", "flaky", _ALLOWED, "running", "cancelled", "passed")


def tallies_of(project: Project, session: Session, commits: list[tuple[Pull, str]]) -> dict[Head, dict[str, int]]:
    shas = [sha for _, sha in commits]
    weights = _representatives(project, session, shas)
    executions: dict[str, list[Execution]] = defaultdict(list)
    for execution in session.scalars(sa.select(Execution).where(Execution.id.in_(weights))):
        executions[execution.head_sha].append(execution)
    verdicts = sa.select(StoredVerdict.subject, StoredVerdict.execution_id, StoredVerdict.verdict)
    verdicts = verdicts.where(StoredVerdict.repository_id == project.id, StoredVerdict.sha.in_(shas))
    stored = {(subject, job): verdict for subject, job, verdict in session.execute(verdicts)}
    unsettled = sa.select(Status.sha).filter_by(repository_id=project.id, is_settled=False)
    awaiting = set(session.scalars(unsettled.where(Status.sha.in_(shas))))

    def tally(pull: Pull, sha: str) -> dict[str, int]:
        counts = Counter[str]()
        for job in group_attempts(executions[sha]):
            standing = _standing(
                job.state, stored.get((pull_subject(pull).key, job.failed[0].id)) if job.failed else None
            )
            counts[_ALLOWED if job.is_allowed_to_fail else standing] += 0 if job.superseded else weights[job.latest.id]
        for status in awaited_statuses(project, session, sha) if sha in awaiting else ():
            counts[_standing(status.state, None)] += 1
        return {kind: counts[kind] for kind in _ORDER if counts[kind]}

    return {(pull.number, sha): tally(pull, sha) for pull, sha in commits}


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


def _standing(state: State, verdict: Verdict | None) -> str:
    if state == State.FAILED or (verdict and not verdict.excuses):
        return verdict or Verdict.UNKNOWN
    return state if state.is_final else State.RUNNING
