"""Fetches a commit's diff and its merge bases, down a stack of PRs to the default branch."""

import logging
from dataclasses import asdict

from sqlalchemy.orm import Session

from app.builds.diff import Diff, summarise
from app.builds.lineage import lineage_of
from app.builds.project import Project
from app.builds.pull_tables import Comparison
from app.builds.stale_verdicts import mark_commit, mark_same_failures
from app.builds.subjects import Subject
from app.core.errors import RemoteError
from app.integrations.github import payloads
from app.integrations.github.repository import MAX_COMPARED_FILES, MAX_PULL_FILES

MAX_STACK_DEPTH = 10

log = logging.getLogger(__name__)


def comparisons_of(project: Project, session: Session, subject: Subject) -> list[Comparison]:
    """The subject's own base first."""
    chain: list[Comparison] = []
    branch: str | None = subject.branch
    while branch and (comparison := session.get(Comparison, (project.id, subject.sha, branch))):
        if comparison in chain:
            break
        chain.append(comparison)
        branch = comparison.parent_branch
    return chain


def stored_diff(project: Project, session: Session, subject: Subject) -> Diff:
    if subject.landed:
        return Diff()
    comparison = session.get(Comparison, (project.id, subject.sha, subject.branch))
    return Diff(**comparison.diff) if comparison and comparison.diff is not None else Diff(complete=False)


def fetch_comparisons(project: Project, subject: Subject) -> bool:
    """Fetch what is still missing. Return whether every look-up has now succeeded."""
    complete, seen = True, set[str]()
    branch: str | None = subject.branch
    while branch and branch not in seen and len(seen) < MAX_STACK_DEPTH:
        seen.add(branch)
        key = {"repository_id": project.id, "sha": subject.sha, "branch": branch}
        with project.read() as session:
            comparison = session.get(Comparison, key) or Comparison(**key)
        if not _is_complete(comparison, subject):
            _fill(project, subject, comparison)
            with project.write() as session:
                session.merge(comparison)
                mark_commit(project, session, subject.sha, is_urgent=False)
                # Only with its lineage can a commit's failures be evidence for other PRs.
                mark_same_failures(project, session, subject.sha)
        complete = complete and _is_complete(comparison, subject)
        branch = comparison.parent_branch
    return complete


def _is_complete(comparison: Comparison, subject: Subject) -> bool:
    return comparison.lineage is not None and (comparison.diff is not None or comparison.branch != subject.branch)


def _fill(project: Project, subject: Subject, comparison: Comparison) -> None:
    pull, is_own_base = subject.pull, comparison.branch == subject.branch
    is_live = pull is not None and pull.is_open and pull.head_sha == subject.sha
    try:
        if is_own_base and is_live and pull and comparison.diff is None:
            comparison.diff = asdict(summarise(project.api.pull_files(pull.number), MAX_PULL_FILES))
    except RemoteError as error:
        log.warning("Cannot read the diff of %s: %s", subject.sha, error)
    try:
        comparison.parent_branch = _parent_branch(project, comparison.branch)
        # A merged PR is part of its branch by now, so compare with where the branch stood.
        base = pull.base_sha if pull and is_own_base and not pull.is_open else comparison.branch
        _note_merge_base(comparison, project.api.compare(base, subject.sha), with_diff=is_own_base and not is_live)
    except RemoteError as error:
        log.warning("Cannot compare %s with %s: %s", subject.sha, comparison.branch, error)


def _note_merge_base(comparison: Comparison, reply: payloads.Comparison, with_diff: bool) -> None:
    comparison.merge_base_sha = reply.merge_base_commit.sha
    comparison.merge_base_at = reply.merge_base_commit.commit.committer.date
    comparison.lineage = asdict(lineage_of(reply))
    if with_diff:
        comparison.diff = asdict(summarise(reply.files, MAX_COMPARED_FILES))


def _parent_branch(project: Project, branch: str) -> str | None:
    repository = project.repository
    if branch == repository.default_branch:
        return None
    head = f"{repository.full_name.partition('/')[0]}:{branch}"
    parent = next((p for p in project.api.pulls(head=head, state="open") if p.head.ref == branch), None)
    return parent.base.ref if parent else repository.default_branch or None
