"""Faults that the service once had, to show that the histories find them."""

from contextlib import AbstractContextManager
from dataclasses import replace
from unittest.mock import patch

from app.builds.pull_tables import Pull
from app.builds.snapshot import Snapshot
from app.triage import gate
from app.triage.assessment import FailedJob
from app.triage.related_changes import RelatedChanges
from app.triage.shards import Shards


def _any_sibling_counts() -> AbstractContextManager[object]:
    return patch.object(Shards, "has_moved", return_value=True)


def _shared_commits_go_unseen() -> AbstractContextManager[object]:
    def is_unrelated(self: RelatedChanges, pull: Pull, _sha: str) -> bool:
        is_stacked = any(
            pull.base_branch == own.head_branch or own.base_branch == pull.head_branch for own in self._pulls
        )
        return not self.is_own(pull) and not is_stacked

    return patch.object(RelatedChanges, "is_unrelated", is_unrelated)


def _early_stops_go_unseen() -> AbstractContextManager[object]:
    is_cleared = gate._is_cleared

    def unaware(job: FailedJob, snapshot: Snapshot) -> bool:
        return is_cleared(replace(job, stopped_early=None), snapshot)

    return patch.object(gate, "_is_cleared", unaware)


OLD_FAULTS = {
    "siblings": _any_sibling_counts,
    "shared-commits": _shared_commits_go_unseen,
    "early-stops": _early_stops_go_unseen,
}
