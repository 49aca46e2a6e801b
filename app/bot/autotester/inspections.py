"""What comes next for a PR on which no round is running: the pre-test and the pre-merge inspection."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from app.bot.autotester.parameters import fault_in
from app.bot.autotester.tables import BuildState, Cause, Phase, Round
from app.builds.approvals import approving_writer, objecting_writer, vouching_writer
from app.builds.fetch_runs import fetch_commit_runs
from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.builds.statuses import fetch_statuses
from app.builds.subjects import pull_subject
from app.core.tasks import Work
from app.integrations.github.merging import labeller
from app.integrations.providers.interface import State
from app.integrations.providers.jenkins.provider import AutoTester
from app.triage.assessment import Assessment
from app.triage.stored_verdicts import assess, may_have_missed_a_failure
from classifiers.models import Verdict

LOOK_AGAIN_SECONDS = 60


@dataclass(frozen=True)
class Outcome:
    phase: Phase
    note: str = ""
    approver: str | None = None
    retry_at: datetime | None = None


def is_tested(project: Project, pull: Pull) -> bool:
    """Whether the repository wants the AutoTester on this PR."""
    options = project.options.autotester
    return bool(options.jobs) and any(fnmatchcase(pull.base_branch, branch) for branch in options.branches or ["*"])


def before_test(project: Project, pull: Pull) -> Outcome:
    """TESTING if a round may begin, on the approver's word."""
    if project.services.settings.jenkins_url is None:
        return Outcome(Phase.BLOCKED, "Whoever runs citriage must set `CITRIAGE_JENKINS_URL`.")
    if denied := [job for job in project.options.autotester.jobs if not project.connect(AutoTester).is_granted(job)]:
        note = (
            f"This repository may not start `{denied[0]}`. Whoever runs citriage can add it to `CITRIAGE_JENKINS_JOBS`."
        )
        return Outcome(Phase.BLOCKED, note)
    if fault := fault_in(project.options, pull):
        return Outcome(Phase.BLOCKED, fault)
    writer = vouching_writer(project, pull, pull.head_sha)
    return Outcome(Phase.TESTING, approver=writer) if writer else Outcome(Phase.UNINSPECTED)


def after_failure(project: Project, pull: Pull, rounds: list[Round]) -> Outcome:
    latest, options = rounds[-1], project.options.autotester
    if any(build.state == BuildState.STOPPED and not build.stop_as for build in latest.builds):
        return Outcome(Phase.FAILED, "A build was stopped in Jenkins.")
    failed = {b.execution_id for b in latest.builds if b.state in (BuildState.FAILED, BuildState.NEVER_STARTED)}
    jobs = [job for job in _assess(project, pull).jobs if not job.is_stale]
    own = [
        job
        for job in jobs
        if job.last_failure.job.provider == AutoTester.name and job.last_failure.provider_id in failed
    ]
    if len(own) < len(failed) or any(job.ruling.verdict not in (Verdict.FLAKY, Verdict.INFRA) for job in own):
        return Outcome(Phase.FAILED)
    if sum((round_.sha, round_.cause) == (latest.sha, Cause.RETRY) for round_ in rounds) >= options.retries:
        return Outcome(Phase.UNLUCKY)
    return Outcome(Phase.UNLUCKY, retry_at=latest.ended_at + timedelta(minutes=options.retry_minutes))


def before_merge(project: Project, pull: Pull) -> Outcome:
    """For a head that has passed. MERGING if it may be merged now."""
    options = project.options.autotester
    if objector := objecting_writer(project, pull.number):
        return Outcome(Phase.UNAPPROVED, f"`{objector}` has asked for changes.")
    if (approver := approving_writer(project, pull.number, pull.head_sha)) is None:
        return Outcome(Phase.UNAPPROVED)
    label = next((label for label in pull.labels if label.casefold() == options.automerge_label.casefold()), None)
    if not options.automerge or label is None:
        return Outcome(Phase.BY_HAND, approver=approver)
    # People with the triage role can set labels too.
    if not ((login := labeller(project.api, pull.number, label)) and project.api.can_write(login)):
        note = f"The label `{label}` counts only if a writer sets it, after any change of the target branch."
        return Outcome(Phase.BY_HAND, note, approver)
    if project.services.github.is_fine_grained:
        note = "citriage's fine-grained token cannot read check runs, so it cannot tell that all of CI has passed."
        return Outcome(Phase.BY_HAND, note, approver)
    fetch_statuses(project, pull.head_sha, required=True)
    fetch_commit_runs(project, pull.head_sha)
    assessment = _assess(project, pull)
    if obstacle := _obstacle(assessment, may_have_missed_a_failure(project, assessment)):
        return Outcome(Phase.MERGE_HELD, obstacle, approver)
    return Outcome(Phase.MERGING, approver=approver)


def _assess(project: Project, pull: Pull) -> Assessment:
    assessment = assess(project, pull_subject(pull))
    is_unlisted = any(run.state.is_final and not run.is_listed for run in assessment.snapshot.runs)
    if is_unlisted or any(job.is_stale for job in assessment.jobs):
        # That leads to the judge, which wakes the AutoTester again.
        project.schedule_alone(Work.FETCH_CONTEXT, pull.head_sha, LOOK_AGAIN_SECONDS)
    return assessment


def _obstacle(assessment: Assessment, may_miss_a_failure: bool) -> str | None:
    snapshot = assessment.snapshot
    if red := [job for job in snapshot.current(State.FAILED, State.CANCELLED) if not job.is_allowed_to_fail]:
        return f"`{red[0].name}` has not passed."
    failed = [job for job in assessment.jobs if not job.attempts.is_allowed_to_fail]
    if unexcused := [job for job in failed if not job.ruling.verdict.excuses]:
        return f"`{unexcused[0].name}` failed earlier on this commit, and nothing excuses that."
    return None if assessment.is_final and not may_miss_a_failure else "Other CI has not finished."
