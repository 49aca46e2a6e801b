"""What each command does, and who may give it. Each runs inside the transaction that records its outcome."""

from collections.abc import Callable

import sqlalchemy as sa

from app.bot.command_calls import Call, jobs_named, no_such_job
from app.bot.command_parsing import Refusal, mark_readings, quoted, unquote
from app.bot.probe_commands import PROBE_VERBS
from app.bot.tables import PullComment
from app.builds.outdated_runs import why_outdated
from app.builds.pull_tables import Comparison, MutedAuthor, Pull
from app.builds.record_runs import touch_commit
from app.builds.repositories import TRUST_FOR
from app.builds.request_reruns import request_rerun, spent_budget
from app.builds.stale_verdicts import mark_commit
from app.builds.tables import Execution, Repository, Run
from app.core.tasks import Work
from app.flaky_tests import quarantine as quarantines
from app.flaky_tests.tables import KnownTest
from app.integrations.providers.interface import State
from app.triage.assessment import Assessment, FailedJob
from app.triage.tables import Mark
from classifiers.masking import mask_text


def rerun(call: Call, argument: str) -> str | None:
    call.require_writer_or_author()
    call.require_current_commit()
    if call.pull and not call.pull.is_open:
        raise Refusal("The pull request is closed.")
    if call.project.shadow:
        raise Refusal("citriage is in shadow mode, and reruns nothing.")
    jobs, cancelled = _select(call.assessment, argument)
    left_out = [f"{quoted(job.name)}: {why}" for job in jobs if (why := _rerun_job(call, job))]
    if not call.is_writer:
        left_out += [f"{quoted(e.job.name)}: it was cancelled, so rerunning it needs write access" for e in cancelled]
    for execution in cancelled if call.is_writer else ():
        request_rerun(call.project, call.session, execution, call.command.login, uses_budget=False)
    note = f"Not rerun: {'; '.join(left_out[:5])}{'; and more' if len(left_out) > 5 else ''}." if left_out else None
    if len(left_out) == len(jobs) + len(cancelled):
        raise Refusal(note)
    return note


def mark(call: Call, argument: str) -> None:
    if not call.is_writer:
        raise Refusal("Marking a job needs write access.")
    call.require_current_commit()
    readings = mark_readings(argument)
    if not readings:
        raise Refusal("Write it as `/ci mark JOB flaky|legit|infra REASON`.")
    name, verdict, reason = next((r for r in readings if jobs_named(call.assessment, r[0])), readings[0])
    jobs = jobs_named(call.assessment, name)
    if not jobs:
        raise no_such_job(call.assessment, name)
    if not reason:
        raise Refusal("Give a reason after the verdict: `/ci mark JOB flaky|legit|infra REASON`.")
    who = {"login": call.command.login, "url": call.command.url, "marked_at": call.command.asked_at}
    call.session.add_all(
        Mark(execution_id=job.last_failure.id, verdict=verdict, reason=mask_text(reason), **who) for job in jobs
    )
    mark_commit(call.project, call.session, call.assessment.subject.sha)


def quarantine(call: Call, argument: str) -> None:
    test, reason = _test_and_rest(call, argument)
    if not reason:
        raise Refusal("Give a reason after the test: `/ci quarantine TEST REASON`.")
    quarantines.quarantine(call.project, call.session, test, reason, call.command.login, days=None)


def unquarantine(call: Call, argument: str) -> None:
    test, _ = _test_and_rest(call, argument)
    if not quarantines.release(call.project, call.session, test):
        raise Refusal(f"{quoted(test.name)} is not quarantined.")


def refresh(call: Call, _argument: str) -> None:
    """Forget what was looked up, so that GitHub is asked again."""
    call.require_writer_or_author()
    project, session, sha = call.project, call.session, call.assessment.subject.sha
    touch_commit(project, session, sha).runs_listed_at = None
    session.get_one(Repository, project.id).config_checked_at = project.now() - TRUST_FOR
    session.execute(sa.update(Run).filter_by(repository_id=project.id, head_sha=sha).values(listed_stage=None))
    session.execute(sa.update(Comparison).filter_by(repository_id=project.id, sha=sha).values(runs_listed=False))
    if call.pull and (comment := session.get(PullComment, (project.id, call.pull.number))):
        comment.posted_digest = comment.posted_gist = None
    for job in call.assessment.jobs:
        project.schedule(session, Work.DIAGNOSE, job.last_failure.subject)
    mark_commit(project, session, sha)
    project.schedule(session, Work.FETCH_CONTEXT, sha)


def mute(call: Call, argument: str, muted: bool = True) -> None:
    project, session, login = call.project, call.session, call.command.login.lower()
    if argument.lower() not in ("", "all") or call.pull is None:
        raise Refusal("Write `/ci mute` or `/ci unmute` for this pull request, and add `all` for all of your own.")
    if argument:
        session.execute(sa.delete(MutedAuthor).filter_by(repository_id=project.id, login=login))
        if muted:
            session.add(MutedAuthor(repository_id=project.id, login=login))
        own = (
            sa.select(Pull).filter_by(repository_id=project.id, is_open=True).where(sa.func.lower(Pull.author) == login)
        )
        pulls = list(session.scalars(own))
    else:
        call.require_writer_or_author()
        pulls = [session.get_one(Pull, (project.id, call.pull.number))]
    for pull in pulls:
        pull.muted = None if argument else muted
        project.schedule(session, Work.JUDGE, pull.head_sha)


def unmute(call: Call, argument: str) -> None:
    mute(call, argument, muted=False)


# Each returns a note on what it left undone, or raises Refusal before changing anything.
VERBS: dict[str, Callable[[Call, str], str | None]] = {
    "rerun": rerun,
    "mark": mark,
    **PROBE_VERBS,
    "quarantine": quarantine,
    "unquarantine": unquarantine,
    "refresh": refresh,
    "mute": mute,
    "unmute": unmute,
}


def _test_and_rest(call: Call, argument: str) -> tuple[KnownTest, str]:
    """A test's name may hold spaces, so the longest run of words that is one counts."""
    if not call.is_writer:
        raise Refusal("Changing a quarantine needs write access.")
    words = argument.split()
    for count in range(len(words), 0, -1):
        if test := quarantines.find_test(call.project, call.session, unquote(" ".join(words[:count]))):
            return test, " ".join(words[count:])
    raise Refusal("No such test is known. Give its full name, or the id in the address of its page.")


def _select(assessment: Assessment, argument: str) -> tuple[list[FailedJob], list[Execution]]:
    """The failed jobs, and the cancelled ones, that the argument of `rerun` means."""
    red = [job for job in assessment.jobs if job.is_red]
    cancelled = [job.latest for job in assessment.snapshot.current(State.CANCELLED) if not job.failed]
    if argument.lower() in ("", "flaky"):
        jobs, cancelled = [job for job in red if job.is_worth_a_rerun], []
        refusal = Refusal("No failed job is flaky or infra. A writer can rerun the others with `/ci rerun failed`.")
    elif argument.lower() == "failed":
        jobs, refusal = red, Refusal("No job has failed on this commit.")
    else:
        jobs = [job for job in jobs_named(assessment, unquote(argument)) if job.is_red]
        cancelled = [execution for execution in cancelled if execution.job.name == unquote(argument)]
        refusal = no_such_job(assessment, unquote(argument))
    if not jobs and not cancelled:
        raise refusal
    return jobs, cancelled


def _rerun_job(call: Call, job: FailedJob) -> str | None:
    """Return why not, if it is not rerun."""
    execution = job.attempts.latest
    if call.pull is None and (why := why_outdated(call.project, call.session, execution.run)):
        return why
    if not call.is_writer and not job.is_being_rerun:
        if not job.is_worth_a_rerun:
            return f"it is {job.ruling.verdict}, so rerunning it needs write access"
        if spent := spent_budget(call.project, call.session, execution):
            return spent
    if job.can_be_rerun or (call.is_writer and execution.state.is_final):
        request_rerun(call.project, call.session, execution, call.command.login, uses_budget=not call.is_writer)
    return None
