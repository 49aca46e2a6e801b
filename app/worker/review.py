"""The task that runs whenever something about a commit changes: look up, judge, then rerun and report."""

from datetime import timedelta

from app.bot.check_run import check_content, has_check, is_gated, want_check
from app.bot.comment import comment_body, summary_of, want_comment
from app.builds.project import Project
from app.builds.repositories import with_current_options
from app.builds.send_reruns import pending_reruns
from app.builds.subjects import landed_subject, proposals_at
from app.builds.tables import Commit
from app.core.tasks import Task, Work
from app.integrations.providers.interface import State
from app.triage.assessment import Assessment, assess
from app.triage.gate import Gate, gate
from app.worker import collect_test_results, run_autotester, start_probes, upgrade_findings
from app.worker.automatic_reruns import plan_reruns
from app.worker.backfill import is_backfilled
from app.worker.commit_context import Lookups
from app.worker.related_commits import announce
from app.worker.verdict_history import has_unjudged_findings, record_findings, record_verdicts

# A first comment is sent as e-mail, so it waits this long for the base's logs, which may change its verdict.
WAIT_FOR_BASE = timedelta(seconds=15)
# A commit that still lacks something is looked at again after a share of the time that it has been quiet.
SOONEST_RETRY = timedelta(seconds=5)
JOBS_WITHOUT_REST = 20
REST_PER_JOB = timedelta(milliseconds=80)
LONGEST_REST = timedelta(seconds=8)
GIVE_UP_AFTER = timedelta(days=2)


def review_commit(project: Project, sha: str) -> None:
    with project.read() as session:
        commit = session.get_one(Commit, (project.id, sha))
        is_landed = landed_subject(project, session, sha) is not None and not proposals_at(project, session, sha)
        is_quiet = is_backfilled(project, session, sha)
    project = with_current_options(project, newer_than=None if is_landed or is_quiet else commit.first_seen_at)
    lookups = Lookups(project, sha)
    lookups.run()
    _start_tasks(project, lookups)
    announce(project, lookups.snapshot.executions)
    collect_test_results.collect(project, sha)
    if not is_quiet:
        run_autotester.follow(project, sha)
    assessments = [assess(project, subject) for subject in lookups.proposals if lookups.is_watched]
    timers = _timers(project, lookups, assessments)
    if awaits_base := _awaits_base(project, lookups, assessments):
        timers.append(timedelta(seconds=1))
    elif not is_quiet or is_gated(project):
        timers += filter(None, [_act(project, assessment) for assessment in assessments if not is_quiet])
        failed_runs = {job.last_failure.run for assessment in assessments for job in assessment.jobs}
        awaits_reports = is_gated(project) and collect_test_results.has_unread_reports(project, failed_runs)
        _report_check(project, assessments, may_open=lookups.is_listed and not awaits_reports)
        timers += [max(SOONEST_RETRY, project.now() - lookups.commit.changed_at)] if awaits_reports else []
    if not awaits_base:
        _record_for_lists(project, lookups, assessments if is_quiet else [])
    if not awaits_base and (rest := _rest(project, lookups, assessments)):
        with project.services.database.write() as session:
            project.services.queue.rest(session, Task(Work.REVIEW_COMMIT, project.id, sha), rest.total_seconds())
    elif timers:
        project.schedule_alone(Work.REVIEW_COMMIT, sha, min(timers).total_seconds())


def _start_tasks(project: Project, lookups: Lookups) -> None:
    for execution in lookups.unread:
        project.schedule_alone(Work.DIAGNOSE, execution.subject)
    with project.read() as session:
        idle = [run for run in lookups.snapshot.runs if run.state.is_final]
        due = [run for run in idle if any(r.sent_attempt != run.attempt for r in pending_reruns(session, run.id))]
    for run in due:
        project.schedule_alone(Work.SEND_RERUNS, run.id)


def _act(project: Project, assessment: Assessment) -> timedelta | None:
    """Return when a held rerun should be considered again."""
    has_planned, retry_in = False, None
    if project.options.reruns.automatic or any(job.rerun for job in assessment.jobs):
        with project.write() as session:
            has_planned, retry_in = plan_reruns(project, session, assessment)
    first = assessment
    if start_probes.plan_probes(project, assessment) or has_planned:
        assessment = assess(project, assessment.subject)
    summary = summary_of(project, assessment)
    body = comment_body(project, summary)
    with project.write() as session:
        record_verdicts(project, session, first)
        if pull := assessment.subject.pull:
            want_comment(project, session, pull.number, summary, body)
    return retry_in


def _record_for_lists(project: Project, lookups: Lookups, unreported: list[Assessment]) -> None:
    """The verdicts that nothing is posted about: those on old pull requests, and on a branch's own commits."""
    for assessment in unreported:
        with project.write() as session:
            record_verdicts(project, session, assessment)
    failed = [execution for job in lookups.snapshot.jobs for execution in job.failed]
    if lookups.proposals or not failed:
        return
    with project.read() as session:
        # A branch's commit may have hundreds of jobs, and is not judged again for each that ends.
        is_due = lookups.snapshot.finished or has_unjudged_findings(session, failed)
        landed = landed_subject(project, session, lookups.sha) if is_due else None
    if landed:
        assessment = assess(project, landed)
        with project.write() as session:
            record_findings(session, assessment)


def _report_check(project: Project, assessments: list[Assessment], may_open: bool) -> None:
    """A commit has one check run, however many PRs it heads. The strictest of the open ones speaks."""
    live = [a for a in assessments if a.subject.pull is None or a.subject.pull.is_open]
    if live and has_check(project):
        assessment = min(live, key=lambda assessment: list(Gate).index(gate(assessment)))
        if is_gated(project) and gate(assessment) == Gate.OPEN and not may_open:
            return
        summary = summary_of(project, assessment)
        content = check_content(project, assessment, summary)
        with project.write() as session:
            want_check(project, session, summary, content)


def _awaits_base(project: Project, lookups: Lookups, assessments: list[Assessment]) -> bool:
    read_at = [job.last_failure.examined_at or project.now() for a in assessments for job in a.jobs]
    is_recent = bool(read_at) and project.now() - min(read_at) < WAIT_FOR_BASE
    return is_recent and any(execution.head_sha != lookups.sha for execution in lookups.unread)


def _rest(project: Project, lookups: Lookups, assessments: list[Assessment]) -> timedelta | None:
    """A review's cost grows with the commit's jobs, whose events never pause. Once it has reported, reviews do."""
    jobs = len(lookups.snapshot.jobs)
    rest = min(REST_PER_JOB * jobs, LONGEST_REST)
    is_busy = jobs > JOBS_WITHOUT_REST and project.now() - lookups.commit.changed_at < rest / 2
    return rest if is_busy and any(assessment.jobs for assessment in assessments) else None


def _timers(project: Project, lookups: Lookups, assessments: list[Assessment]) -> list[timedelta]:
    """When to look again although no webhook comes."""
    now, patience = project.now(), timedelta(minutes=project.options.queued_minutes)
    quiet, timers = now - lookups.commit.changed_at, []
    if any(assessment.jobs for assessment in assessments) and upgrade_findings.is_upgrading(project):
        # Its evidence may be in a log that has yet to be read again.
        timers.append(timedelta(seconds=upgrade_findings.WAIT_SECONDS))
    if quiet > GIVE_UP_AFTER:
        return timers
    timers += [max(SOONEST_RETRY, quiet)] if lookups.failed else []
    for snapshot in (assessment.snapshot for assessment in assessments):
        if not snapshot.finished and not snapshot.current(State.WAITING, State.QUEUED, State.RUNNING):
            timers.append(max(SOONEST_RETRY, quiet))
        overdue_in = (job.latest.created_at + patience - now for job in snapshot.current(State.QUEUED))
        timers += [delay for delay in overdue_in if delay > timedelta()]
    return timers
