"""When a comment or check may be written. GitHub allows 500 writes an hour, and a commit has hundreds of events."""

import hashlib
import json
from datetime import datetime
from typing import Any

from app.bot.summary import Summary
from app.bot.tables import Publication
from app.core.errors import Postponed

# The wait after a commit's first, second, ... write, for updates that leave the gist as it is.
COMMENT_BACKOFF_SECONDS = (0, 0, 2, 5, 30, 300, 1200)
CHECK_BACKOFF_SECONDS = (0, 5, 600, 3600)
# How long a request of unknown fate may take to show its effect.
SETTLE_SECONDS = 3


def digest(content: Any) -> str:
    if isinstance(content, dict):
        # What a comment remembers is never sent.
        content = {key: value for key, value in content.items() if key != "memory"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def gist(summary: Summary, *more: object) -> str:
    """It changes with the answer, a verdict, a standing or a rerun, but not with counts or further jobs of a kind."""
    states = {
        str((job.ruling.verdict, job.ruling.standing, job.is_red, job.rerun and job.rerun.state == "queued"))
        for entries in summary.sections.values()
        for entry in entries
        for job in entry.jobs
    }
    # The answer is left out while it flickers between "reading" and "excused" in a burst of failures.
    answer = "excused" if summary.answer == "reading" else summary.answer
    return digest(
        [
            summary.sha,
            answer,
            sorted(states),
            bool(summary.holds),
            more,
            *([summary.stress.failed] if summary.stress else ()),
            *(summary.removal.gist if summary.removal else ()),
        ]
    )


def update(row: Publication, sha: str, wanted: dict[str, Any], new_gist: str, is_settled: bool) -> bool:
    """Return whether GitHub has yet to get it."""
    if row.sha != sha:
        row.writes = 0
    row.sha, row.wanted, row.gist, row.is_settled = sha, wanted, new_gist, is_settled
    return digest(wanted) != row.posted_digest


def wait_for_turn(row: Publication, backoff: tuple[int, ...], now: datetime) -> None:
    if row.posted_at and row.writes and row.gist == row.posted_gist and not row.is_settled:
        _wait("updates are spaced out", row.posted_at, backoff[min(row.writes, len(backoff)) - 1], now)


def wait_for_effect(sent_at: datetime | None, now: datetime) -> None:
    if sent_at:
        _wait("an earlier request may still arrive", sent_at, SETTLE_SECONDS, now)


def note_posted(row: Publication, posted: Publication, github_id: int, now: datetime) -> None:
    """`row` may have moved on since `posted` was read."""
    row.github_id, row.posted_digest, row.posted_gist = github_id, digest(posted.wanted), posted.gist
    row.posted_at, row.sent_at, row.writes = now, None, row.writes + (row.sha == posted.sha)


def _wait(reason: str, since: datetime, seconds: float, now: datetime) -> None:
    if (left := seconds - (now - since).total_seconds()) > 0:
        raise Postponed(reason, left)
