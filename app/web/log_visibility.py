"""Keeps an outside CI system's log text from those who may not see it."""

import sqlalchemy as sa

from app.builds.log_visibility import OPEN_PROVIDERS, may_see_excerpts, may_see_log, withheld
from app.builds.tables import Execution, Job
from app.web.access import RepositoryView
from classifiers.models import Finding

# The settings treat every provider but GitHub's alike.
_ANY_OTHER = ""


def sees_excerpts(view: RepositoryView, *executions: Execution) -> bool:
    return all(may_see_excerpts(view.project, each.job.provider, view.is_writer) for each in executions)


def sees_all_excerpts(view: RepositoryView) -> bool:
    return may_see_excerpts(view.project, _ANY_OTHER, view.is_writer)


def with_visible_excerpts(view: RepositoryView) -> sa.ColumnElement[bool]:
    """For a query on Execution."""
    return sa.true() if sees_all_excerpts(view) else _of_open_providers(view)


def with_visible_logs(view: RepositoryView) -> sa.ColumnElement[bool]:
    return sa.true() if may_see_log(view.project, _ANY_OTHER, view.is_writer) else _of_open_providers(view)


def shown(view: RepositoryView, execution: Execution, finding: Finding) -> Finding:
    return finding if sees_excerpts(view, execution) else withheld(finding)


def _of_open_providers(view: RepositoryView) -> sa.ColumnElement[bool]:
    jobs = sa.select(Job.id).filter_by(repository_id=view.project.id).where(Job.provider.in_(OPEN_PROVIDERS))
    return Execution.job_id.in_(jobs)
