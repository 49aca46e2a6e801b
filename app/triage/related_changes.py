"""Whether another PR's commit shares code with the change that is being judged. If so, its failures prove nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import sqlalchemy as sa
from sqlalchemy.orm import Session, defer

from app.builds.lineage import Lineage
from app.builds.project import Project
from app.builds.pull_tables import Comparison, Pull, PullCommit
from app.builds.record_runs import MERGE_QUEUE_BRANCH
from app.builds.subjects import Subject
from app.builds.tables import Run

# Shorter titles, like "Fix tests", are shared by unrelated changes.
_DISTINCT_TITLE = 25
# What a title gains when its change is landed again.
_RELAND = re.compile(r'(?i)^(?:\[?re-?(?:land|apply)\b\]?:?|revert "revert)\s*"?|(?:"|\s?\(#\d{1,9}\)){1,4}$')


class RelatedChanges:
    def __init__(self, project: Project, session: Session, subject: Subject) -> None:
        self._project, self._session, self._subject = project, session, subject
        self._comparisons: dict[str, list[Comparison]] = {}
        self._known: dict[tuple[int, str], bool] = {}
        self._landed: dict[frozenset[int], list[Lineage]] = {}
        numbers = {subject.pull.number} if subject.pull else _queued_pulls(project, session, subject)
        self._numbers, self._pulls = numbers, list(filter(None, (session.get(Pull, (project.id, n)) for n in numbers)))
        links = sa.select(PullCommit).filter_by(repository_id=project.id).where(PullCommit.number.in_(numbers))
        self._heads = list({subject.sha, *(link.sha for link in session.scalars(links))})

    @property
    def marks(self) -> list[str]:
        """Texts that a base commit's message has if it is an earlier landing of this change."""
        titles = [_RELAND.sub("", pull.title).strip() for pull in self._pulls]
        numbered = [mark for number in self._numbers for mark in (f"(#{number})", f"pull request #{number} ")]
        return numbered + [title for title in titles if len(title) >= _DISTINCT_TITLE]

    def load(self, shas: Iterable[str]) -> None:
        """Look up at once what `is_unrelated` will need."""
        if (shas := set(shas)) and (wanted := {*self._heads, *shas} - self._comparisons.keys()):
            query = sa.select(Comparison).filter_by(repository_id=self._project.id).where(Comparison.sha.in_(wanted))
            found = defaultdict(list)
            for comparison in self._session.scalars(query.options(defer(Comparison.diff))):
                found[comparison.sha].append(comparison)
            self._comparisons.update({sha: found[sha] for sha in wanted})

    def is_own(self, pull: Pull) -> bool:
        return pull.number in self._numbers

    def has_code_of(self, numbers: set[int], pull: Pull, sha: str) -> bool:
        """Whether it is one of these PRs, or was built on one. A squash keeps none of their commits."""
        if not numbers or pull.number in numbers:
            return bool(numbers)
        if (key := frozenset(numbers)) not in self._landed:
            query = sa.select(PullCommit.sha).filter_by(repository_id=self._project.id)
            heads = list(self._session.scalars(query.where(PullCommit.number.in_(numbers))))
            self.load(heads)
            self._landed[key] = [Lineage(heads), *(_lineage(each) for h in heads for each in self._comparisons[h])]
        return any(own.overlaps(_lineage(other)) for own in self._landed[key] for other in self._comparisons[sha])

    def merge_bases(self, sha: str) -> list[str | None]:
        return [comparison.merge_base_sha for comparison in self._comparisons[sha]]

    def can_vouch(self, pull: Pull, sha: str) -> bool:
        is_by_another = all(pull.author.lower() != own.author.lower() for own in self._pulls)
        return pull.author_is_trusted and is_by_another and self.is_unrelated(pull, sha)

    def is_unrelated(self, pull: Pull, sha: str) -> bool:
        """False as long as that cannot be told."""
        if (pull.number, sha) not in self._known:
            self.load([sha])
            self._known[pull.number, sha] = self._is_unrelated(pull, sha)
        return self._known[pull.number, sha]

    def _is_unrelated(self, pull: Pull, sha: str) -> bool:
        subject = self._subject
        if sha == subject.sha or self.is_own(pull):
            return False
        if subject.landed:
            return True
        ours, theirs = self._comparisons[subject.sha], self._comparisons[sha]
        their_own = _added_to(pull.base_branch, theirs)
        if their_own is None or _added_to(subject.branch, ours) is None:
            return False
        if _is_below(pull, ours) or any(_is_below(own, theirs) for own in self._pulls):
            return False
        # What both have from a branch that they are to be merged into is neither's.
        has_ours = any(own.overlaps(_lineage(other)) for own in self._versions for other in theirs)
        return not has_ours and not any(their_own.overlaps(_lineage(own)) for own in ours)

    @cached_property
    def _versions(self) -> list[Lineage]:
        """Another PR may be built on a head that has since been rewritten."""
        compared = (each for sha in self._heads for each in self._comparisons[sha])
        return [Lineage(self._heads), *(_lineage(each) for each in compared if each.branch == self._subject.branch)]


def _queued_pulls(project: Project, session: Session, subject: Subject) -> set[int]:
    """A merge queue squashes or rebases, so its commit may share none with the PRs that it holds."""
    if subject.landed:
        return set()
    comparison = session.get(Comparison, (project.id, subject.sha, subject.branch))
    shas = [subject.sha, *(_lineage(comparison).shas if comparison else ())]
    runs = sa.select(Run.head_branch).filter_by(repository_id=project.id, event="merge_group")
    branches = map(MERGE_QUEUE_BRANCH.fullmatch, session.scalars(runs.where(Run.head_sha.in_(shas))))
    return {int(branch["number"]) for branch in branches if branch}


def _added_to(branch: str, comparisons: list[Comparison]) -> Lineage | None:
    found = [_lineage(each) for each in comparisons if each.branch == branch and each.merge_base_sha]
    return found[0] if found and found[0].complete else None


def _is_below(pull: Pull, comparisons: list[Comparison]) -> bool:
    """There is a comparison for each branch down a stack."""
    is_ours = pull.head_repository_id == pull.repository_id
    return is_ours and any(comparison.branch == pull.head_branch for comparison in comparisons)


def _lineage(comparison: Comparison) -> Lineage:
    return Lineage(**comparison.lineage or {})
