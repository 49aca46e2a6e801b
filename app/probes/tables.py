from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.builds.same_failure import Symptom
from app.core.columns import ExecutionId, RepositoryId, RowId, Table
from app.probes.needs import Need
from gpu_probes.models import Capabilities, Outcome, ProbeRequest, ProbeResult

# An agent reports every minute.
OFFLINE_AFTER = timedelta(minutes=3)


class Runner(Table):
    """A GPU machine's agent. A revoked one stays, because results name it."""

    __tablename__ = "runners"

    id: Mapped[RowId]
    name: Mapped[str]
    token_hash: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime]
    revoked_at: Mapped[datetime | None]
    seen_at: Mapped[datetime | None]
    # None until its agent first registers.
    registration: Mapped[dict[str, Any] | None]
    # Set from a failed health probe until one passes.
    sick_since: Mapped[datetime | None]

    @property
    def capabilities(self) -> Capabilities | None:
        return Capabilities.from_json(self.registration) if self.registration else None

    def is_online(self, now: datetime) -> bool:
        return self.seen_at is not None and now - self.seen_at < OFFLINE_AFTER


class Grant(Table):
    """A repository that a runner may work for."""

    __tablename__ = "runner_grants"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    runner_id: Mapped[int] = mapped_column(ForeignKey("runners.id", ondelete="CASCADE"), primary_key=True)


class ProbeState(StrEnum):
    # No runner is expected to take it soon, so no verdict waits for it.
    PARKED = "parked"
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    DROPPED = "dropped"


UNCLAIMED = (ProbeState.PARKED, ProbeState.QUEUED)
OPEN = (*UNCLAIMED, ProbeState.RUNNING)


class Probe(Table):
    """One experiment. The failures that ask the same question share it."""

    __tablename__ = "probes"
    __table_args__ = (Index(None, "repository_id", "key"), Index(None, "repository_id", "state"))

    id: Mapped[RowId]
    repository_id: Mapped[RepositoryId]
    key: Mapped[str]
    name: Mapped[str]
    params: Mapped[dict[str, Any]]
    needs: Mapped[dict[str, Any]]
    # The PR whose code it runs. For a bisection: the one that brought the culprit.
    pull_number: Mapped[int | None]
    state: Mapped[ProbeState]
    created_at: Mapped[datetime]
    tries: Mapped[int] = mapped_column(default=0)
    # These four are of the latest lease.
    runner_id: Mapped[int | None] = mapped_column(ForeignKey("runners.id"), index=True)
    lease: Mapped[str | None] = mapped_column(unique=True)
    started_at: Mapped[datetime | None]
    lease_ends_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    # The `Progress` of the latest heartbeat, masked. The next lease resumes from it.
    progress: Mapped[dict[str, Any] | None]
    # For a bisection: set before the comment on the culprit's PR is sent.
    comment_sent_at: Mapped[datetime | None]
    # A masked `ProbeResult`.
    answer: Mapped[dict[str, Any] | None]
    # Each `Symptom` in the test's output at the "head" and at the "base". Version 1 stored bare signatures.
    symptoms: Mapped[dict[str, Any] | None] = mapped_column("signatures")

    runner: Mapped[Runner | None] = relationship(lazy="selectin")

    @property
    def request(self) -> ProbeRequest:
        return ProbeRequest(self.name, self.params)

    @property
    def need(self) -> Need:
        return Need(**self.needs)

    @property
    def result(self) -> ProbeResult | None:
        return ProbeResult.from_json(self.answer) if self.answer else None

    @property
    def is_conclusive(self) -> bool:
        return (result := self.result) is not None and result.outcome != Outcome.INCONCLUSIVE

    def symptoms_at(self, side: str) -> tuple[Symptom, ...]:
        stored = (self.symptoms or {}).get(side, ())
        return tuple(Symptom.from_json(each) for each in stored if isinstance(each, dict))


class Obstacle(StrEnum):
    NO_RUNNER = "no_runner"
    UNAPPROVED = "unapproved"
    TOO_MANY = "too_many"


class Hypothesis(Table):
    """A failure that a probe could test, with that probe or what keeps it from starting."""

    __tablename__ = "hypotheses"
    __table_args__ = (Index(None, "repository_id", "obstacle"),)

    execution_id: Mapped[ExecutionId] = mapped_column(primary_key=True)
    signature: Mapped[str] = mapped_column(primary_key=True)
    probe_name: Mapped[str] = mapped_column(primary_key=True)
    repository_id: Mapped[RepositoryId]
    sha: Mapped[str]
    created_at: Mapped[datetime]
    probe_id: Mapped[int | None] = mapped_column(ForeignKey("probes.id", ondelete="SET NULL"), index=True)
    obstacle: Mapped[Obstacle | None]
    # When someone last asked for it with a command. An older result then does not answer it.
    requested_at: Mapped[datetime | None]

    probe: Mapped[Probe | None] = relationship(lazy="selectin")


class ChangedTests(Table):
    """The stress of the tests that a commit adds or changes."""

    __tablename__ = "changed_tests"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    sha: Mapped[str] = mapped_column(primary_key=True)
    is_requested: Mapped[bool] = mapped_column(default=False)
    # None until the tests have been looked for.
    probe_ids: Mapped[list[Any] | None]
    left_out: Mapped[int] = mapped_column(default=0)


class Drain(Table):
    """A sick CI machine that is out of service, or should be. The row goes once it has its labels back."""

    __tablename__ = "drains"

    repository_id: Mapped[RepositoryId] = mapped_column(primary_key=True)
    # In lower case.
    machine: Mapped[str] = mapped_column(primary_key=True)
    # The path of GitHub's list of runners that has it, and its id there.
    owner_path: Mapped[str | None]
    github_id: Mapped[int | None]
    # Stored before they are taken off, so that a crash cannot lose them.
    labels: Mapped[list[Any] | None]
    drained_at: Mapped[datetime | None]
    # Why the last try to drain or restore it did not.
    obstacle: Mapped[str | None]
