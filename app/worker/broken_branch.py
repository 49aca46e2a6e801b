"""Whether the default branch is broken, why, and since which commits."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cache
from itertools import takewhile

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.bot.log_visibility import for_readers
from app.builds.project import Project
from app.builds.subjects import Subject
from app.builds.tables import BaseCommit, Execution, Run
from app.integrations.providers.interface import State
from app.triage.assessment import Assessment, FailedJob
from app.triage.stored_verdicts import assess
from app.worker.incidents import Trouble

# A job that has not run for this long, although commits have landed, is taken to be gone.
JOB_SPAN = timedelta(days=3)
# Of each failing job, the newest results that are looked at.
RESULTS_READ = 50
COMMITS_NAMED = 5

_NEWEST_FIRST = (Run.created_at.desc(), Run.id.desc(), Execution.attempt.desc())


def broken_branch(project: Project) -> list[Trouble]:
    """A job has failed with no excuse and has not passed since. A later flake or unread failure is no recovery."""
    branch = project.repository.default_branch

    @cache
    def verdicts(sha: str) -> Assessment:
        return for_readers(project, assess(project, Subject(sha, branch, landed=True)))

    broken: list[Trouble] = []
    culprits: dict[str, Trouble] = {}
    with project.read() as session:
        for failures, last_pass in _failing_jobs(project, session):
            for failure in failures:
                job = verdicts(failure.head_sha).job_of(failure)
                if job is None or job.ruling.verdict.excuses or job.attempts.is_allowed_to_fail:
                    continue
                broken = broken or [_describe(project, job, _suspects(project, session, last_pass, failure))]
                if project.options.probes.bisect is None:
                    return broken
                culprits = {trouble.key: trouble for trouble in _culprits(project, job)} | culprits
    return [*broken, *culprits.values()]


def _culprits(project: Project, job: FailedJob) -> Iterator[Trouble]:
    """Each is news of its own, because a bisection ends long after the alert. The branch's recovery ends them too."""
    for found in (failure.breakage for failure in job.failures):
        if found and found.culprit:
            pull = f" (pull request #{found.pull_number})" if found.pull_number else ""
            what = f"{job.name[:100]} on {project.repository.default_branch}"
            message = f"A bisection shows that {found.culprit[:7]}{pull} broke {what}. Its parent passes."
            yield Trouble(f"culprit/{found.culprit}", message, "", found.url)


def _results(project: Project) -> list[sa.ColumnElement[bool]]:
    on_branch = (Run.repository_id == project.id, Run.base_branch == project.repository.default_branch)
    return [*on_branch, Execution.state.in_((State.PASSED, State.FAILED))]


def _failing_jobs(project: Project, session: Session) -> Iterator[tuple[list[Execution], Execution | None]]:
    """For each, its failures since its last pass, oldest first, and that pass."""
    landed = sa.select(sa.func.max(BaseCommit.arrived_at))
    newest = session.scalar(landed.filter_by(repository_id=project.id, branch=project.repository.default_branch))
    if newest is None:
        return
    rank = sa.func.row_number().over(partition_by=Execution.job_id, order_by=_NEWEST_FIRST).label("rank")
    recent = sa.select(Execution.job_id, Execution.state, rank).join(Execution.run)
    ranked = recent.where(*_results(project), Run.created_at > newest - JOB_SPAN).subquery()
    red = sa.select(ranked.c.job_id).where(ranked.c.rank == 1, ranked.c.state == State.FAILED)
    for job_id in session.scalars(red.order_by(ranked.c.job_id)).all():
        own = sa.select(Execution).join(Execution.run).where(Execution.job_id == job_id, *_results(project))
        results = session.scalars(own.order_by(*_NEWEST_FIRST).limit(RESULTS_READ)).all()
        failures = list(takewhile(lambda result: result.state == State.FAILED, results))
        yield failures[::-1], next(iter(results[len(failures) :]), None)


def _suspects(project: Project, session: Session, last_pass: Execution | None, failure: Execution) -> str:
    if last_pass is None:
        return "No earlier pass of this job is on record."
    if last_pass.head_sha == failure.head_sha:
        return "It passed on this same commit before, so the cause may be outside the code."
    query = sa.select(BaseCommit).filter_by(repository_id=project.id, branch=project.repository.default_branch)
    query = query.where(BaseCommit.arrived_at.between(last_pass.run.created_at, failure.run.created_at))
    commits = sorted(session.scalars(query), key=lambda commit: commit.position, reverse=True)
    commits = [c for c in commits if last_pass.run.position < c.position <= failure.run.position]
    lines = [f"• {c.sha[:7]} {''.join(c.message.splitlines()[:1])[:80]}".strip() for c in commits[:COMMITS_NAMED]]
    more = [f"• and {len(commits) - COMMITS_NAMED} more"] if len(commits) > COMMITS_NAMED else []
    # A push of several commits runs CI only on its last, so GitHub's list may be longer.
    everything = f"{project.repository.url}/compare/{last_pass.head_sha[:12]}...{failure.head_sha[:12]}"
    return "\n".join([f"It last passed at {last_pass.head_sha[:7]}. Since then ({everything}):", *lines, *more])


def _describe(project: Project, job: FailedJob, suspects: str) -> Trouble:
    branch, sha = project.repository.default_branch, job.last_failure.head_sha
    finding, name = job.failures[0].finding, job.name[:100]
    cause = " ".join(finding.headline.split())[:300]
    address = project.services.settings.public_url
    url = f"{address}/repos/{project.repository.full_name}/commits/{sha}" if address else job.last_failure.url
    recovery = f"{branch} is green again. It broke at {sha[:7]}, in {name}."
    return Trouble("base", f"{branch} is broken at {sha[:7]}: {name} failed.\n{cause}\n{suspects}", recovery, url)
