"""The task that brings a commit's verdicts up to date, and asks for what follows from them. It uses no network."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.bot.check_run import check_content, has_check, is_gated, want_check
from app.bot.comment import draft_comment, summary_of, want_comment
from app.bot.merge_queue import tell_removed_pulls
from app.builds.project import Project
from app.builds.snapshot import Snapshot, take_snapshot
from app.builds.stale_verdicts import live_commits
from app.builds.subjects import proposals_at, subjects_of
from app.builds.tables import Commit
from app.core.tasks import UPGRADE_WAIT_SECONDS, Work
from app.explanations.showing import for_comment
from app.flaky_tests.fetch_reports import runs_to_visit
from app.integrations.providers.interface import State
from app.probes import changed_tests
from app.probes.planning import plan
from app.triage.assessment import Assessment
from app.triage.gate import Gate, gate
from app.triage.probe_candidates import proposals_of
from app.triage.stored_verdicts import StoredVerdicts, assess, copy_to_findings, may_have_missed_a_failure
from app.worker import counters, run_autotester
from app.worker.automatic_reruns import plan_reruns
from app.worker.commit_context import ask_again, is_backfilled

# Commits that one task of an upgrade judges.
BATCH = 25
# A context that the judge lacks is nearly always being fetched already.
CONTEXT_SECONDS = 3


def judge_commit(project: Project, sha: str) -> None:
    with project.read() as session:
        if (commit := session.get(Commit, (project.id, sha))) is None:
            return
        is_quiet = is_backfilled(session, commit)
    verdicts = update_verdicts(project, commit)
    proposals = _proposals(verdicts)
    timers = [_request_experiments(project, assessment) for assessment in proposals if not is_quiet]
    if project.options.probes.bisect and not is_quiet:
        for landed in (stored.assessment for stored in verdicts if stored.assessment.subject.landed):
            plan(project, landed.subject, proposals_of(project, landed.subject, landed.jobs))
    if any(has_changed for has_changed, _ in timers):
        proposals = _proposals(verdicts := update_verdicts(project, commit))
    delays = [delay for _, delay in timers if delay] + _timers(project, verdicts)
    if not proposals:
        return
    if project.repository.config_checked_at is None:
        # Until the options have been read, we might post where they ask for shadow mode.
        ask_again(project, commit)
        return
    if not is_quiet or is_gated(project):
        _report(project, commit, proposals, is_quiet)
    if project.options.autotester.jobs and not is_quiet:
        run_autotester.follow(project, sha)
    if delays:
        project.schedule_alone(Work.JUDGE, sha, max(0, min(delays).total_seconds()))


def update_verdicts(project: Project, commit: Commit) -> list[StoredVerdicts]:
    """The one place that writes verdicts. It judges the jobs whose verdict is missing or stale."""
    with project.read() as session:
        snapshot = take_snapshot(project, session, commit.sha)
        subjects = subjects_of(project, session, commit, snapshot.runs)
        waiting = _runs_without_context(project, session, snapshot) if subjects else set()
        verdicts = [StoredVerdicts(project, session, snapshot, subject) for subject in subjects]
        for stored in verdicts:
            stored.judge_stale(session, waiting)
    if waiting:
        project.schedule_alone(Work.FETCH_CONTEXT, commit.sha, CONTEXT_SECONDS)
    if any(stored.judged for stored in verdicts):
        # Its evidence may be in a log that has yet to be read again.
        at_most = timedelta(seconds=UPGRADE_WAIT_SECONDS) if project.is_upgrading() else None
        with project.write() as session:
            for verdict in [verdict for stored in verdicts for verdict in stored.store(session, at_most)]:
                counters.count(project, session, counters.VERDICTS, verdict)
            copy_to_findings(session, verdicts)
        if commit.queued_for:
            tell_removed_pulls(project, commit.sha)
    return verdicts


def judge_after_upgrade(project: Project, after: str) -> None:
    """Live commits, and those that have no verdicts. It posts and reruns nothing, except that a gate follows."""
    if project.is_upgrading():
        project.schedule_alone(Work.JUDGE_AFTER_UPGRADE, after, UPGRADE_WAIT_SECONDS)
        return
    is_due = Commit.is_unjudged | Commit.sha.in_(live_commits(project))
    query = sa.select(Commit).where(Commit.repository_id == project.id, Commit.sha > after, is_due)
    with project.read() as session:
        commits = list(session.scalars(query.order_by(Commit.sha).limit(BATCH)))
    for commit in commits:
        verdicts = update_verdicts(project, commit)
        judged = [stored.assessment.subject for stored in verdicts if stored.judged]
        # The commit's own judge may have been at work too.
        if any(is_gated(project) or assess(project, subject).unread for subject in judged):
            project.schedule_alone(Work.JUDGE, commit.sha)
    with project.write() as session:
        done = sa.update(Commit).where(Commit.repository_id == project.id, Commit.sha.in_([c.sha for c in commits]))
        session.execute(done.values(is_unjudged=False))
        if len(commits) == BATCH:
            project.schedule(session, Work.JUDGE_AFTER_UPGRADE, commits[-1].sha)


def plan_replays(project: Project, sha: str) -> None:
    """A task of its own, because GitHub must be asked whether a writer stands behind the code."""
    with project.read() as session:
        subjects = proposals_at(project, session, sha)
    for subject in subjects:
        assessment = assess(project, subject)
        plan(project, subject, proposals_of(project, subject, assessment.jobs))
        changed_tests.start_stress(project, subject, assessment.snapshot)


def _runs_without_context(project: Project, session: Session, snapshot: Snapshot) -> set[int]:
    """A first comment is sent as e-mail, so a verdict waits for the diff, the base and the test reports."""
    failed = {job.latest.run for job in snapshot.jobs if job.failed}
    unvisited = runs_to_visit(project, session, next(iter(failed)).head_sha) if failed else []
    return {run.id for run in failed if not run.has_context} | {run.id for run, _ in unvisited if run in failed}


def _proposals(verdicts: list[StoredVerdicts]) -> list[Assessment]:
    return [assessment for stored in verdicts if (assessment := stored.assessment).subject.is_proposed]


def _request_experiments(project: Project, assessment: Assessment) -> tuple[bool, timedelta | None]:
    """Return whether anything changed, and when a held rerun should be considered again."""
    has_changed, retry_in, subject = False, None, assessment.subject
    is_automatic = project.options.reruns.automatic or project.options.probes.drain
    if (is_automatic and assessment.jobs) or any(job.rerun for job in assessment.jobs):
        with project.write() as session:
            has_changed, retry_in = plan_reruns(project, session, assessment)
    proposals = proposals_of(project, subject, assessment.jobs)
    if any(each.runs_own_code for each in proposals) or changed_tests.is_due(project, subject, assessment.snapshot):
        project.schedule_alone(Work.PLAN_REPLAYS, subject.sha)
    has_changed |= plan(project, subject, [proposal for proposal in proposals if not proposal.runs_own_code])
    return has_changed, retry_in


def _report(project: Project, commit: Commit, proposals: list[Assessment], is_quiet: bool) -> None:
    summaries = {a.subject.key: summary_of(project, a) for a in proposals}
    pulls = [(a.subject.pull, summaries[a.subject.key]) for a in proposals if a.subject.pull and not is_quiet]
    drafts = [(pull.number, s, draft_comment(project, pull.number, s, for_comment(project, s))) for pull, s in pulls]
    checked = _checked(project, commit, proposals)
    content = check_content(project, checked, summaries[checked.subject.key]) if checked else None
    with project.write() as session:
        for number, summary, draft in drafts:
            want_comment(project, session, number, summary, draft)
        if checked and content:
            want_check(project, session, summaries[checked.subject.key], content)


def _checked(project: Project, commit: Commit, proposals: list[Assessment]) -> Assessment | None:
    """A commit has one check run, however many PRs it heads. The strictest of the open ones speaks."""
    live = [a for a in proposals if a.subject.pull is None or a.subject.pull.is_open]
    if not live or not has_check(project):
        return None
    strictest = min(live, key=lambda assessment: list(Gate).index(gate(assessment)))
    if is_gated(project) and gate(strictest) == Gate.OPEN and may_have_missed_a_failure(project, strictest):
        ask_again(project, commit)
        return None
    return strictest


def _timers(project: Project, verdicts: list[StoredVerdicts]) -> list[timedelta]:
    """When to look again although nothing happens: a verdict expires, or a job has been queued for too long."""
    now, patience = project.now(), timedelta(minutes=project.options.queued_minutes)
    timers = []
    for stored in verdicts:
        subject, snapshot = stored.assessment.subject, stored.assessment.snapshot
        if subject.pull and subject.is_proposed and subject.pull.is_open and stored.expires_at:
            timers.append(stored.expires_at - now)
        if snapshot.has_failure or is_gated(project):
            timers += [job.latest.created_at + patience - now for job in snapshot.current(State.QUEUED)]
    return [timer for timer in timers if timer > timedelta()]
