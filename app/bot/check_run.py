"""The check run on a commit: advisory, or a gate. Only a GitHub App can have one."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.bot import write_pacing
from app.bot.annotations import MAX_ANNOTATIONS, annotations, key_of
from app.bot.comment import summary_text
from app.bot.log_visibility import for_readers
from app.bot.markdown import clip
from app.bot.render_comment import render
from app.bot.summary import Summary
from app.bot.tables import CommitCheck
from app.builds.project import Project
from app.builds.subjects import proposals_at
from app.core.tasks import Work
from app.triage.assessment import Assessment
from app.triage.gate import Gate, blockers, gate, never_finished
from app.triage.stored_verdicts import assess, may_have_missed_a_failure
from classifiers.models import Verdict

NAME = "citriage"
# GitHub allows three, with labels and identifiers of 20 characters and descriptions of 40.
BUTTONS = {
    "rerun_flaky": ("Rerun flaky", "Rerun the flaky and infra jobs"),
    "rerun_failed": ("Rerun failed", "Rerun every failed job"),
    "refresh": ("Refresh", "Look at this commit again"),
}
RECHECK_SECONDS = 5
_PUBLISHED = ["generation", "github_id", "annotated", "is_completed", "sent_at"]
_PUBLISHED += ["posted_digest", "posted_gist", "posted_at", "writes"]
_CONCLUSIONS = {Gate.OPEN: "success", Gate.SHUT: "failure", Gate.PENDING: None}


def has_check(project: Project) -> bool:
    return project.services.github.is_app and project.options.check != "off"


def is_gated(project: Project) -> bool:
    return has_check(project) and project.options.check == "gate"


def check_content(project: Project, assessment: Assessment, summary: Summary) -> dict[str, Any]:
    text, title = summary_text(project, summary), render("first_line.md.j2", summary=summary).strip()
    conclusion: str | None = "neutral"
    if is_gated(project):
        state, cancelled = gate(assessment), never_finished(assessment.snapshot)
        conclusion = _CONCLUSIONS[state]
        text = render("gate.md.j2", state=state, blockers=blockers(assessment), cancelled=cancelled) + "\n" + text
    url = assessment.subject.pull.url if assessment.subject.pull else ""
    notes = annotations(for_readers(project, assessment))
    return {
        **({"status": "completed", "conclusion": conclusion} if conclusion else {"status": "in_progress"}),
        **({"details_url": url} if url else {}),
        "output": {"title": clip(title, 200), "summary": text, "annotations": notes},
        "actions": _buttons(assessment) if conclusion else [],
    }


def want_check(project: Project, session: Session, summary: Summary, content: dict[str, Any]) -> None:
    row = session.get(CommitCheck, (project.id, summary.sha))
    if not (row or summary.sections or is_gated(project)):
        return
    row = row or CommitCheck(repository_id=project.id)
    gist = write_pacing.digest([content.get("conclusion"), content["actions"], sorted(summary.sections)])
    if write_pacing.update(row, summary.sha, content, gist, summary.finished) and not project.shadow:
        project.schedule(session, Work.PUBLISH_CHECK, summary.sha)
    session.add(row)


def publish_check(project: Project, sha: str) -> None:
    with project.read() as session:
        row = session.get_one(CommitCheck, (project.id, sha))
    if project.shadow or (write_pacing.digest(row.wanted) == row.posted_digest and not row.sent_at):
        return
    write_pacing.wait_for_turn(row, write_pacing.CHECK_BACKOFF_SECONDS, project.now())
    if row.wanted.get("conclusion") == _CONCLUSIONS[Gate.OPEN] and not _is_still_open(project, sha):
        project.schedule_alone(Work.JUDGE, sha, RECHECK_SECONDS)
        return
    if row.sent_at:
        _learn_what_arrived(project, row)
    is_completed = row.wanted["status"] == "completed"
    if row.is_completed and not is_completed:
        row.generation, row.github_id, row.annotated, row.is_completed = row.generation + 1, None, [], False
    # Whether this request completes it is unknown until it is answered, so assume so.
    row.is_completed, row.sent_at, row.posted_digest = row.is_completed or is_completed, project.now(), None
    _store(project, row)
    unsent = [note for note in row.wanted["output"]["annotations"] if key_of(note) not in row.annotated]
    unsent = unsent[: max(0, MAX_ANNOTATIONS - len(row.annotated))]
    body = {**row.wanted, "output": {**row.wanted["output"], "annotations": unsent}}
    if row.github_id:
        project.api.update_check_run(row.github_id, body)
    else:
        identity = {"name": NAME, "head_sha": sha, "external_id": str(row.generation)}
        row.github_id = project.api.create_check_run({**identity, **body}).id
    row.annotated = [*row.annotated, *map(key_of, unsent)]
    write_pacing.note_posted(row, row, row.github_id, project.now())
    _store(project, row)


def _is_still_open(project: Project, sha: str) -> bool:
    """A verdict may have gone stale since the judge asked for this."""
    with project.read() as session:
        subjects = [each for each in proposals_at(project, session, sha) if each.pull is None or each.pull.is_open]
    assessments = [assess(project, subject) for subject in subjects]
    return bool(subjects) and all(
        gate(a) == Gate.OPEN and not may_have_missed_a_failure(project, a) for a in assessments
    )


def _store(project: Project, row: CommitCheck) -> None:
    """Nothing that the judge writes, since it may have done so meanwhile."""
    own = sa.update(CommitCheck).filter_by(repository_id=project.id, sha=row.sha)
    with project.write() as session:
        session.execute(own.values({name: getattr(row, name) for name in _PUBLISHED}))


def _learn_what_arrived(project: Project, row: CommitCheck) -> None:
    write_pacing.wait_for_effect(row.sent_at, project.now())
    if row.github_id is None:
        own = (project.services.github.app().id, str(row.generation))
        runs = project.api.check_runs(row.sha, NAME)
        row.github_id = next((run.id for run in runs if (run.app.id, run.external_id) == own), None)
    if row.github_id is not None:
        row.annotated = [key_of(note.model_dump()) for note in project.api.annotations(row.github_id)]


def _buttons(assessment: Assessment) -> list[dict[str, str]]:
    verdicts = {job.ruling.verdict for job in assessment.jobs if job.can_be_rerun}
    offered = {
        "rerun_flaky": bool(verdicts & {Verdict.FLAKY, Verdict.INFRA}),
        "rerun_failed": bool(verdicts),
        "refresh": True,
    }
    return [
        {"identifier": identifier, "label": label, "description": description}
        for identifier, (label, description) in BUTTONS.items()
        if offered[identifier]
    ]
