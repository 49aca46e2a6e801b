"""Keeps each PR's head current, and finds the PRs that a commit belongs to."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.builds.project import Project
from app.builds.pull_tables import MutedAuthor, Pull, PullCommit
from app.builds.record_runs import touch_commit
from app.builds.stale_verdicts import mark_commit, mark_same_failures
from app.builds.tables import Commit, Run
from app.core.errors import RemoteError
from app.core.tasks import Work
from app.integrations.github import payloads

# CONTRIBUTOR is GitHub's word for someone whose commits the repository already has.
_TRUSTED = ("OWNER", "MEMBER", "COLLABORATOR", "CONTRIBUTOR")


def record_pull(
    project: Project, session: Session, payload: payloads.PullRequest, *, is_current: bool = False
) -> PullCommit:
    """`is_current` is for GitHub's own answer; a webhook may be older than what we have."""
    link = _link_commit(project, session, payload)
    pull = session.get(Pull, (project.id, payload.number))
    if pull and not is_current and pull.updated_at and payload.updated_at and payload.updated_at < pull.updated_at:
        return link
    pull = pull or Pull(repository_id=project.id, number=payload.number)
    before = _as_evidence(pull)
    if pull.head_sha != payload.head.sha:
        pull.dequeued_for = None
    pull.title, pull.url, pull.is_open = payload.title, payload.html_url, payload.state == "open"
    pull.author, pull.author_is_trusted = payload.user.login, payload.author_association in _TRUSTED
    pull.head_sha, pull.head_branch, pull.head_repository_id = payload.head.sha, payload.head.ref, payload.head.repo.id
    pull.base_branch, pull.base_sha, pull.updated_at = payload.base.ref, payload.base.sha, payload.updated_at
    pull.head_repository, pull.labels = payload.head.repo.full_name, [label.name for label in payload.labels]
    session.add(pull)
    if before != _as_evidence(pull):
        touch_commit(project, session, pull.head_sha)
        _judge_anew(project, session, pull.head_sha)
    return link


def fetch_pull(project: Project, number: int) -> Pull:
    payload = project.api.pull(number)
    with project.write() as session:
        record_pull(project, session, payload, is_current=True)
        return session.get_one(Pull, (project.id, number))


def pulls_at(project: Project, session: Session, sha: str) -> list[Pull]:
    """The PRs whose head is this commit now."""
    query = sa.select(Pull).filter_by(repository_id=project.id, head_sha=sha).order_by(Pull.number)
    return list(session.scalars(query))


def is_muted(session: Session, pull: Pull) -> bool:
    if pull.muted is not None:
        return pull.muted
    return session.get(MutedAuthor, (pull.repository_id, pull.author.lower())) is not None


def may_be_new_head(project: Project, session: Session, runs: list[Run]) -> bool:
    """Whether a PR that we know has these runs' branch, so that a push may have escaped us."""
    branches = {run.head_branch for run in runs}
    query = sa.select(Pull.number).filter_by(repository_id=project.id, is_open=True)
    return session.scalar(query.where(Pull.head_branch.in_(branches)).limit(1)) is not None


def seek_pulls(project: Project, sha: str, runs: list[Run]) -> None:
    """Find a commit's PRs without their webhooks. A fork's runs name no PR, so we also ask by branch."""
    with project.read() as session:
        known = {pull.number for pull in pulls_at(project, session, sha)}
    numbers = {number for run in runs for number in run.pull_numbers} - known
    found = [pull for number in sorted(numbers) if (pull := pull_if_ours(project, number))]
    if not known and not any(pull.head.sha == sha for pull in found):
        heads = {f"{run.head_owner}:{run.head_branch}" for run in runs if run.head_owner and run.head_branch}
        found += [pull for head in sorted(heads) for pull in project.api.pulls(head=head, state="open")]
    with project.write() as session:
        for payload in found:
            record_pull(project, session, payload, is_current=True)
        session.get_one(Commit, (project.id, sha)).pulls_sought = True


def pull_if_ours(project: Project, number: int) -> payloads.PullRequest | None:
    # A run also lists PRs that forks have opened, in their own repositories, from our branch.
    try:
        return project.api.pull(number)
    except RemoteError as error:
        if error.status == 404:
            return None
        raise


def _link_commit(project: Project, session: Session, payload: payloads.PullRequest) -> PullCommit:
    key = {"repository_id": project.id, "sha": payload.head.sha, "number": payload.number}
    link = session.get(PullCommit, key)
    if link is None:
        link = PullCommit(**key)
        session.add(link)
        touch_commit(project, session, link.sha)
        _judge_anew(project, session, link.sha)
    return link


def _judge_anew(project: Project, session: Session, sha: str) -> None:
    """The commit has another PR, or its PR another base. That also changes for whom its failures can vouch."""
    runs = sa.update(Run).filter_by(repository_id=project.id, head_sha=sha, has_context=True)
    if session.connection().execute(runs.values(has_context=False)).rowcount:
        mark_commit(project, session, sha)
    mark_same_failures(project, session, sha)
    project.schedule(session, Work.FETCH_CONTEXT, sha)


def _as_evidence(pull: Pull) -> tuple[object, ...]:
    """What verdicts read of it. Its title tells whether it has landed before."""
    return pull.head_sha, pull.base_branch, pull.is_open, pull.title, pull.author_is_trusted
