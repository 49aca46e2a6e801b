"""What a task is. Its name is stored in the database, so a name is never reused for other work."""

import zlib
from dataclasses import dataclass
from enum import StrEnum

LANES = 8
# How often what waits for `UPGRADE_FINDINGS` looks again.
UPGRADE_WAIT_SECONDS = 60


class Work(StrEnum):
    # After each name: what the task's subject is.
    READ_DELIVERIES = "read_deliveries"  # nothing
    FETCH_CONTEXT = "review_commit"  # a commit's SHA
    DIAGNOSE = "diagnose"  # an execution's provider and id
    JUDGE = "judge_commit"  # a commit's SHA
    PLAN_REPLAYS = "plan_replays"  # a commit's SHA
    PUBLISH_COMMENT = "publish_comment"  # a PR's number
    PUBLISH_CHECK = "publish_check"  # a commit's SHA
    SEND_RERUNS = "send_reruns"  # a run's id
    OBEY_COMMANDS = "obey_commands"  # nothing
    RECONCILE = "reconcile"  # nothing
    ALERT = "alert"  # nothing
    UPGRADE_FINDINGS = "upgrade_findings"  # nothing
    JUDGE_AFTER_UPGRADE = "judge_after_upgrade"  # the SHA after which to go on
    EXPLAIN = "explain"  # nothing, and no repository (id 0)
    # These run on a schedule, for no repository (id 0).
    FETCH_MISSED_DELIVERIES = "fetch_missed_deliveries"
    STORE_SPOOLED = "store_spooled_deliveries"
    FIND_REPOSITORIES = "find_repositories"
    RECONCILE_ALL = "reconcile_all"
    LOOK_FOR_TROUBLE = "look_for_trouble"
    APPLY_RETENTION = "apply_retention"


# Each divides an hour, as cron needs.
MINUTES_BETWEEN: dict[str, int] = {
    Work.FETCH_MISSED_DELIVERIES: 5,
    Work.STORE_SPOOLED: 1,
    Work.FIND_REPOSITORIES: 60,
    Work.RECONCILE_ALL: 5,
    Work.LOOK_FOR_TROUBLE: 1,
    Work.APPLY_RETENTION: 60,
}


@dataclass(frozen=True)
class Task:
    """Tasks are idempotent, and equal tasks never run at the same time."""

    # A member of Work, or of a domain's own such enumeration.
    work: str
    repository_id: int
    subject: str = ""

    @property
    def key(self) -> str:
        return f"{self.work}/{self.repository_id}/{self.subject}"

    @property
    def lane(self) -> str:
        """One task of a lane runs at a time. A repository has few lanes, so its backlog cannot crowd out another's."""
        # A subject like "jenkins/7" has its CI system's own lanes, so one that is down holds up no other.
        system, _, item = self.subject.rpartition("/")
        number = int(item) if item.isdecimal() else zlib.crc32(item.encode())
        return f"{self.work}/{self.repository_id}/{system}/{number % LANES}"

    @classmethod
    def from_key(cls, key: str) -> "Task":
        work, repository_id, subject = key.split("/", 2)
        return cls(work, int(repository_id), subject)
