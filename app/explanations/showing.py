"""Which explanations a reader gets: only this pull request's, for this commit, and of logs that they may see."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import TypeAdapter

from app.bot.links import links_for
from app.bot.render_comment import Notes, render
from app.bot.summary import Summary
from app.builds.log_visibility import may_see_excerpts
from app.builds.project import Project
from app.builds.tables import Execution
from app.explanations.answer import Explanation
from app.explanations.tables import StoredExplanation
from app.triage.assessment import Failure

_EXPLANATION = TypeAdapter(Explanation)


@dataclass(frozen=True)
class Shown:
    failure: Failure
    explanation: Explanation
    # Whose log it cites: one of the commit's jobs that had this failure.
    execution: Execution


def is_switched_on(project: Project) -> bool:
    return bool(project.services.settings.explain_url) and project.options.explain


def cause_of(failure: Failure) -> str:
    """Its signature. Jobs that share only a generic line, such as an exit code, may have failed for any reason."""
    finding = failure.finding
    return f"{finding.signature}/{failure.execution_id}" if finding.generic else finding.signature


def explanations_of(
    project: Project, number: int | None, sha: str, failures: Iterable[Failure], is_writer: bool = False
) -> list[Shown]:
    if number is None or not is_switched_on(project):
        return []
    query = sa.select(StoredExplanation).filter_by(repository_id=project.id, pull_number=number, sha=sha)
    with project.read() as session:
        found = {
            row.cause: (_EXPLANATION.validate_python(row.explanation), execution)
            for row, execution in session.execute(query.join(Execution).add_columns(Execution))
            if row.explanation and may_see_excerpts(project, execution.job.provider, is_writer)
        }
    return [Shown(f, *found[cause_of(f)]) for f in failures if cause_of(f) in found and not f.ruling.verdict.excuses]


def for_comment(project: Project, summary: Summary) -> Notes:
    failures = (failure for entry in summary.entries for failure in entry.unexcused)
    leads, links = [entry.lead for entry in summary.entries], links_for(project, summary)
    return {
        (shown.failure.execution_id, shown.failure.finding.signature): render(
            "explanation.md.j2", shown=shown, links=links, is_lead=shown.failure in leads
        )
        for shown in explanations_of(project, summary.pull_number, summary.sha, failures)
    }
