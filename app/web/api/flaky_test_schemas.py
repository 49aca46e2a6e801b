"""What the routes about tests take and give."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from app.builds.options import MAX_QUARANTINE_DAYS
from app.flaky_tests.classification import Health
from app.flaky_tests.overview import History, Listed, Way
from app.flaky_tests.quarantine import MAX_REASON
from app.flaky_tests.tables import KnownTest, Quarantine
from app.flaky_tests.tasks import Environment

STRIP_RUNS = 200


class QuarantineIn(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    test: str = Field(description="Its name or its id")
    reason: str = Field(min_length=1, max_length=MAX_REASON)
    days: int | None = Field(default=None, ge=1, le=MAX_QUARANTINE_DAYS)


class QuarantineOut(BaseModel):
    id: str
    name: str
    reason: str
    owners: list[str]
    by: str | None = Field(description="Null for the repository's policy")
    signatures: list[str] | None = Field(description="The failures that it covers; null for any")
    expires_at: datetime

    @classmethod
    def of(cls, test: KnownTest, row: Quarantine) -> "QuarantineOut":
        facts = {"reason": row.reason, "owners": row.owners or [], "signatures": row.signatures}
        return cls.model_validate(
            {"id": test.key, "name": test.name, "by": row.login, "expires_at": row.expires_at} | facts
        )


class ListedOut(BaseModel):
    id: str
    name: str
    state: Health = Field(description="The worst in any environment")
    environments: list[str] = Field(description="Those with that state, whose runs on the default branch are counted")
    runs: int
    failures: int
    rate: float | None
    interval: tuple[float, float]
    pulls_blocked: list[int]
    seconds_lost: int
    first_flaky_sha: str | None
    quarantine: QuarantineOut | None
    issue_url: str | None

    @classmethod
    def of(cls, item: Listed) -> "ListedOut":
        return cls(
            id=item.test.key,
            name=item.test.name,
            state=item.health,
            environments=[Environment(record.workflow, record.family).label for record in item.affected],
            runs=item.runs,
            failures=item.failures,
            rate=item.rate,
            interval=item.interval,
            pulls_blocked=item.pulls_blocked,
            seconds_lost=item.seconds_lost,
            first_flaky_sha=item.first_flaky_sha,
            quarantine=QuarantineOut.of(item.test, item.quarantine) if item.quarantine else None,
            issue_url=item.issue_url,
        )


class HistoryOut(BaseModel):
    environment: str
    state: Health
    runs: int
    failures: int
    interval: tuple[float, float]
    passes: int = Field(description="In a row, since it last flaked")
    passes_to_recover: int | None
    strip: str = Field(description="The latest runs, oldest first: `.` passed, `F` failed, `R` passed when retried")

    @classmethod
    def of(cls, history: History) -> "HistoryOut":
        story, latest = history.story, history.trials[-STRIP_RUNS:]
        return cls(
            environment=history.environment.label,
            state=history.health,
            runs=story.runs,
            failures=story.failures,
            interval=history.interval,
            passes=story.passes,
            passes_to_recover=story.passes_needed,
            strip="".join("R" if trial.retried else "F" if trial.failed else "." for trial in latest),
        )


class DetailsOut(ListedOut):
    history: list[HistoryOut]
    signatures: list[Way]
