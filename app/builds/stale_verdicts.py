"""Marks the verdicts that an observation may change as stale, in its own transaction, and asks for the judge.

A job's own attempts need no mark: its verdict names those that it was derived from.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from app.builds.finding_tables import StoredFinding
from app.builds.job_families import job_family
from app.builds.machines import SICK_WINDOW, is_named_machine
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.tables import Commit, Execution, Job, Run
from app.core.tasks import Work
from app.integrations.providers.interface import State
from classifiers.models import Verdict

# A commit on a branch or in a merge queue hears news of others for this long. After that its verdicts stay as they are.
LIVE_FOR = timedelta(days=1)
# News about others gives way to a commit's own, and one judging serves a burst of it.
DELAY_SECONDS = 3

# Aliases are slow to build.
_SOURCE, _ITS_FINDING = aliased(Execution), aliased(StoredFinding)


@dataclass
class _News:
    """A transaction's, which is marked with one statement as it commits."""

    # Commits, each with whether it is to be judged at once.
    own: dict[str, bool] = field(default_factory=dict)
    results: set[Execution] = field(default_factory=set)
    # The earliest pass on each machine.
    passes: dict[str, datetime] = field(default_factory=dict)
    # Commits all of whose failures are new as evidence.
    witnesses: set[str] = field(default_factory=set)
    families: set[str] = field(default_factory=set)
    is_for_all: bool = False


def mark_commit(project: Project, session: Session, sha: str, is_urgent: bool = True) -> None:
    """Its own verdicts."""
    own = _news(project, session).own
    own[sha] = is_urgent or own.get(sha, False)


def mark_execution(project: Project, session: Session, execution: Execution) -> None:
    """For when its findings or its test results have been stored."""
    execution.evidence_version += 1
    project.schedule(session, Work.JUDGE, execution.head_sha)
    mark_related(project, session, execution)


def mark_related(project: Project, session: Session, execution: Execution) -> None:
    """Those of other commits for which this execution is evidence."""
    if execution.run.base_branch:
        mark_family(project, session, execution.job.family)
    if execution.state == State.PASSED and is_named_machine(execution.machine):
        passes = _news(project, session).passes
        passes[execution.machine] = min(execution.ended_at, passes.get(execution.machine, execution.ended_at))
    # Otherwise a job that passes at its first attempt tells other pull requests nothing.
    if (
        execution.state.is_final
        and not execution.is_unread
        and (execution.state == State.FAILED or execution.attempt > 1)
    ):
        _news(project, session).results.add(execution)


def mark_family(project: Project, session: Session, family: str) -> None:
    """Those of the jobs that this one stands for on the base."""
    mapped = {job_family(name) for name, base in project.options.base_jobs.items() if job_family(base) == family}
    _news(project, session).families.update({family, *mapped})


def mark_same_failures(project: Project, session: Session, sha: str) -> None:
    """For when more is known of whose commit it is, and so for whom it can vouch."""
    _news(project, session).witnesses.add(sha)


def mark_all(project: Project, session: Session) -> None:
    _news(project, session).is_for_all = True


def live_commits(project: Project) -> sa.CompoundSelect[str]:
    """Those whose verdicts are kept up."""
    heads = sa.select(Pull.head_sha).filter_by(repository_id=project.id, is_open=True)
    is_on_branch = sa.exists().where(
        Run.repository_id == project.id, Run.head_sha == Commit.sha, Run.base_branch.is_not(None)
    )
    recent = sa.select(Commit.sha).where(
        Commit.repository_id == project.id, Commit.changed_at > project.now() - LIVE_FOR
    )
    return sa.union(heads, recent.where(Commit.queued_for.is_not(None) | is_on_branch))


def _news(project: Project, session: Session) -> _News:
    if "news" not in session.info:
        session.info["news"] = _News()
        sa.event.listen(session, "before_commit", partial(_mark, project), once=True)
    news: _News = session.info["news"]
    return news


def _mark(project: Project, session: Session) -> None:
    session.flush()
    news = session.info.pop("news")
    commits: list[Any] = []
    conditions: list[sa.ColumnElement[bool]] = []
    if news.own:
        commits.append(sa.select(Commit.sha).filter_by(repository_id=project.id).where(Commit.sha.in_(list(news.own))))
        conditions.append(Execution.head_sha.in_(list(news.own)))
    if related := _relations(project, news):
        commits += live_commits(project).selects
        conditions += related
    marking = sa.update(Execution).where(
        Execution.repository_id == project.id,
        Execution.head_sha.in_(sa.union(*commits)),
        Execution.state == State.FAILED,
        Execution.examined_at.is_not(None),
        sa.or_(*conditions),
    )
    marking = marking.values(evidence_version=Execution.evidence_version + 1).returning(Execution.head_sha)
    for sha in sorted(set(session.connection().scalars(marking))):
        project.schedule(session, Work.JUDGE, sha, 0 if news.own.get(sha) else DELAY_SECONDS)


def _relations(project: Project, news: _News) -> list[sa.ColumnElement[bool]]:
    if news.is_for_all:
        return [sa.true()]
    conditions: list[sa.ColumnElement[bool]] = []
    if news.families:
        jobs = sa.select(Job.id).where(Job.repository_id == project.id, Job.family.in_(news.families))
        conditions.append(Execution.job_id.in_(jobs))
    if machines := {execution.machine for execution in news.results if execution.state == State.FAILED} - {""}:
        conditions.append(Execution.machine.in_(machines) & (Execution.attempt > 1))
    for machine, at in news.passes.items():
        # A pass that is heard of late may lie between two failures that seemed to show a sick machine.
        failed_since = sa.and_(_SOURCE.machine == machine, _SOURCE.completed_at >= at, _SOURCE.state == State.FAILED)
        is_late = sa.exists().where(_SOURCE.repository_id == project.id, failed_since)
        conditions.append((Execution.machine == machine) & (Execution.completed_at >= at - SICK_WINDOW) & is_late)
    if news.witnesses:
        conditions.append(_shares_a_finding(project, _SOURCE.head_sha.in_(news.witnesses), by_rule=False))
    if news.results:
        # A rerun's result is news about the attempts before it, and about the rules that called them flaky.
        runs, jobs_ids = {e.run_id for e in news.results}, {e.job_id for e in news.results}
        attempts = _SOURCE.run_id.in_(runs) & _SOURCE.job_id.in_(jobs_ids)
        conditions.append(_shares_a_finding(project, attempts, by_rule=any(e.attempt > 1 for e in news.results)))
    return conditions


def _shares_a_finding(project: Project, sources: sa.ColumnElement[bool], by_rule: bool) -> sa.Exists:
    is_alike = StoredFinding.error == _ITS_FINDING.error
    if by_rule:
        is_alike |= (_ITS_FINDING.verdict == Verdict.FLAKY) & (StoredFinding.rule == _ITS_FINDING.rule)
    # Within a commit, only a rule's record passes from job to job.
    is_elsewhere = sa.true() if by_rule else _SOURCE.head_sha != Execution.head_sha
    theirs = sa.and_(_SOURCE.repository_id == project.id, sources, _ITS_FINDING.execution_id == _SOURCE.id)
    return sa.exists().where(StoredFinding.execution_id == Execution.id, theirs, is_alike, is_elsewhere)
