"""Finds the pull request that brought a bisection's culprit, and tells it if the options say so. It never reverts."""

import logging

import sqlalchemy as sa

from app.bot import write_pacing
from app.bot.comment import own_comments
from app.bot.log_visibility import for_readers
from app.bot.render_comment import render
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.pulls import is_muted, record_pull
from app.builds.subjects import Subject
from app.core.errors import Postponed, RemoteError
from app.integrations.github import payloads
from app.probes.queueing import mark_dependents
from app.probes.tables import Probe
from app.triage.stored_verdicts import assess

log = logging.getLogger(__name__)


def name_culprit(project: Project, sha: str) -> None:
    if (merged := _merged_pull(project, sha)) is None:
        return
    query = sa.select(Probe).filter_by(repository_id=project.id, name="bisect").order_by(Probe.id)
    with project.write() as session:
        record_pull(project, session, merged, is_current=True)
        probes = session.scalars(query.where(Probe.answer["culprit"].as_string() == sha)).all()
        for probe in [probe for probe in probes if probe.pull_number != merged.number]:
            probe.pull_number = merged.number
            mark_dependents(project, session, probe)
        muted = is_muted(session, session.get_one(Pull, (project.id, merged.number)))
    options = project.options.probes.bisect
    if options and options.comment and not (muted or project.shadow):
        for probe in probes:
            _comment(project, probe, sha, merged.number)


def _merged_pull(project: Project, sha: str) -> payloads.PullRequest | None:
    try:
        pulls = list(project.api.pulls_of_commit(sha))
    except RemoteError as error:
        if not error.is_refusal:
            raise
        log.warning("Cannot find the pull request of %s: %s", sha, error)
        return None
    return next((pull for pull in pulls if pull.merged_at and pull.base.ref == project.repository.default_branch), None)


def _comment(project: Project, probe: Probe, sha: str, number: int) -> None:
    """The first failure that this commit is shown to have brought in. There is one comment for a culprit."""
    subject = Subject(probe.params["head"], project.repository.default_branch, landed=True)
    jobs = for_readers(project, assess(project, subject)).jobs
    if any(job.has_news for job in jobs):
        raise Postponed("the judge has yet to read the bisection", 5)
    broken = [(job, f) for job in jobs for f in job.failures if f.breakage and f.breakage.culprit == sha]
    marker = f"<!-- citriage-culprit {sha} -->"
    write_pacing.wait_for_effect(probe.comment_sent_at, project.now())
    if not broken or own_comments(project, number, marker):
        return
    with project.write() as session:
        session.get_one(Probe, probe.id).comment_sent_at = project.now()
    job, failure = broken[0]
    body = render("culprit.md.j2", branch=subject.branch, job=job, failure=failure)
    project.api.create_comment(number, f"{marker}\n{body}")
