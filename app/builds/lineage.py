"""The commits that a change adds to a branch, to tell whether two changes share code. Pure."""

import hashlib
from dataclasses import dataclass, field

from app.integrations.github import payloads


@dataclass(frozen=True)
class Lineage:
    shas: list[str] = field(default_factory=list)
    # A rebase or a cherry-pick keeps a commit's author, date and subject. These are digests of those.
    origins: list[str] = field(default_factory=list)
    # Those of the commits that were rewritten like that.
    copies: list[str] = field(default_factory=list)
    complete: bool = True

    def overlaps(self, other: "Lineage") -> bool:
        pairs = ((self.shas, other.shas), (self.copies, other.origins), (self.origins, other.copies))
        return any(not set(ours).isdisjoint(theirs) for ours, theirs in pairs)


def lineage_of(comparison: payloads.Comparison) -> Lineage:
    lineage = Lineage(complete=len(comparison.commits) >= comparison.total_commits)
    for commit in comparison.commits:
        author, subject = commit.commit.author, commit.commit.message.partition("\n")[0]
        origin = hashlib.sha256(repr((author.email, str(author.date), subject)).encode()).hexdigest()[:16]
        lineage.shas.append(commit.sha)
        lineage.origins.append(origin)
        if author.date and author.date != commit.commit.committer.date:
            lineage.copies.append(origin)
    return lineage
