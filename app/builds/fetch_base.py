"""Fetches what the base branch ran before the service was there to hear of it."""

from collections import defaultdict

import sqlalchemy as sa

from app.builds.base_jobs import base_executions, families_for
from app.builds.base_timeline import NIGHTLY_WINDOW, Timeline, timelines_of
from app.builds.fetch_diffs import comparisons_of
from app.builds.fetch_runs import fetch_jobs, fetch_runs
from app.builds.project import Project
from app.builds.statuses import fetch_statuses
from app.builds.subjects import Subject
from app.builds.tables import Execution, Job, Run, Status
from app.core.tasks import Work
from app.integrations.providers.interface import State

# One page. Webhooks keep the rest of the history.
RECENT_RUNS = 100
# Finished runs of each workflow whose jobs are listed, at or before the tested commit, and after it.
RUNS_BEFORE = 6
RUNS_AFTER = 2
# Runs of other workflows on the tested commit: the same failure may be in any of them.
OTHER_RUNS = 4
# Failed base jobs whose logs are read for one commit.
MAX_LOGS = 20


def fetch_base(project: Project, subject: Subject, failed: list[Execution]) -> list[Execution]:
    """Return the base's failed executions that matter most to `failed`. Their logs may be still unread."""
    _fetch_branch_runs(project, subject)
    _fetch_base_statuses(project, subject, failed)
    families = {family for execution in failed for family in families_for(project, execution.job)}
    found: dict[int, tuple[bool, Execution]] = {}
    for execution in {execution.run_id: execution for execution in failed}.values():
        with project.read() as session:
            timelines = timelines_of(project, session, subject, execution)
        for timeline in timelines:
            for run in _runs_to_list(project, timeline, execution.run):
                _fetch_base_jobs(project, run)
            for other in _failures(project, timeline, families):
                found[other.id] = (other.job.family not in families, other)
    return [execution for _, execution in sorted(found.values(), key=lambda entry: entry[0])][:MAX_LOGS]


def _fetch_branch_runs(project: Project, subject: Subject) -> None:
    with project.read() as session:
        unlisted = [
            comparison for comparison in comparisons_of(project, session, subject) if not comparison.runs_listed
        ]
    for comparison in unlisted:
        if comparison.merge_base_sha is None:
            return
        fetch_runs(project, RECENT_RUNS, head_sha=comparison.merge_base_sha)
        fetch_branch(project, comparison.branch)
        with project.write() as session:
            session.add(comparison)
            comparison.runs_listed = True


def _fetch_base_statuses(project: Project, subject: Subject, failed: list[Execution]) -> None:
    """Other CI systems are found by statuses, which can only be listed by commit: those that the jobs built on."""
    outside = [execution for execution in failed if not execution.job.capabilities.is_on_github]
    if not outside:
        return
    with project.read() as session:
        merge_bases = [comparison.merge_base_sha for comparison in comparisons_of(project, session, subject)]
        shas = set(filter(None, (*merge_bases, *(execution.tested_base_sha for execution in outside))))
        shas -= set(
            session.scalars(sa.select(Status.sha).filter_by(repository_id=project.id).where(Status.sha.in_(shas)))
        )
    for sha in sorted(shas):
        fetch_statuses(project, sha)


def fetch_branch(project: Project, branch: str) -> None:
    fetch_runs(project, RECENT_RUNS, branch=branch, event="push")
    fetch_runs(project, NIGHTLY_WINDOW, branch=branch, event="schedule")


def _fetch_base_jobs(project: Project, run: Run) -> None:
    if fetch_jobs(project, run):
        # Their webhooks will bring nothing new, so other PRs hear of them this way.
        with project.write() as session:
            project.schedule(session, Work.FETCH_CONTEXT, run.head_sha)


def _runs_to_list(project: Project, timeline: Timeline, own: Run) -> list[Run]:
    query = sa.select(Run).filter_by(repository_id=project.id, base_branch=timeline.branch)
    with project.read() as session:
        runs = list(session.scalars(query.where(Run.head_sha.in_(timeline.shas))))
    order = {sha: index for index, sha in enumerate(timeline.shas)}
    by_workflow: dict[str, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: order[run.head_sha], reverse=True):
        by_workflow[run.identity].append(run)
    wanted, others = [], []
    for identity, newest_first in by_workflow.items():
        before = [run for run in newest_first if order[run.head_sha] < len(timeline.included)]
        after = [run for run in newest_first if run not in before and run.state.is_final]
        if identity == own.identity:
            wanted += _until_enough_finished(before) + after[:RUNS_AFTER]
        elif project.options.base_jobs or own.identity not in by_workflow:
            others += before[:2]
        else:
            others += [run for run in before if run.head_sha == timeline.tested_sha and run.state == State.FAILED]
    others.sort(key=lambda run: (run.state != State.FAILED, -order[run.head_sha]))
    return [run for run in wanted + others[:OTHER_RUNS] if run.capabilities.is_on_github and not run.is_listed]


def _until_enough_finished(newest_first: list[Run]) -> list[Run]:
    """The nearest run even if it is active, since some of its jobs may be done, and then finished ones."""
    return newest_first[:1] + [run for run in newest_first[1:] if run.state.is_final][: RUNS_BEFORE - 1]


def _failures(project: Project, timeline: Timeline, families: set[str]) -> list[Execution]:
    """Nearest to the tested commit first."""
    relevant = Job.family.in_(families) | (Execution.head_sha == timeline.tested_sha)
    with project.read() as session:
        query = base_executions(project, timeline).where(Execution.state == State.FAILED, relevant)
        failures = list(session.scalars(query))
    distance = {sha: abs(index - len(timeline.included) + 1) for index, sha in enumerate(timeline.shas)}
    return sorted(failures, key=lambda execution: distance[execution.head_sha])
