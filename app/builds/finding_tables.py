from dataclasses import asdict, replace
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Index, func
from sqlalchemy.orm import Mapped, mapped_column

from app.builds.same_failure import Symptom
from app.core.columns import ExecutionId, RepositoryId, Table
from app.core.log_blocks import Block, PackedLog
from classifiers.models import Finding, Verdict

_FINDING = TypeAdapter(Finding)


class StoredLog(Table):
    __tablename__ = "logs"

    execution_id: Mapped[ExecutionId] = mapped_column(primary_key=True)
    key: Mapped[str]
    blocks: Mapped[list[Any]]

    @property
    def packed(self) -> PackedLog:
        return PackedLog(self.key, tuple(Block(*block) for block in self.blocks))


class StoredDiagnosis(Table):
    """What a log says besides its findings."""

    __tablename__ = "diagnoses"

    execution_id: Mapped[ExecutionId] = mapped_column(primary_key=True)
    failed_tests: Mapped[list[Any]]
    environment: Mapped[dict[str, Any]]
    changes: Mapped[list[Any]]
    stopped_early: Mapped[str | None]
    runners_up: Mapped[list[Any] | None]
    # The version of signatures that last read the log, or tried to. None for version 1.
    signature_version: Mapped[int | None]
    # Why the log could not be fetched, while it is worth trying again.
    log_fault: Mapped[str | None]
    log_tries: Mapped[int]


class StoredFinding(Table):
    __tablename__ = "findings"
    __table_args__ = (
        Index(None, "repository_id", "signature"),
        Index(None, "repository_id", "error"),
        Index(None, "repository_id", "verdict", "rule"),
    )

    execution_id: Mapped[ExecutionId] = mapped_column(primary_key=True)
    rank: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    repository_id: Mapped[RepositoryId]
    # None for a generic finding, so that no query can match on it.
    signature: Mapped[str | None]
    rule: Mapped[str | None]
    # What the log alone says.
    verdict: Mapped[Verdict]
    # A copy of its part of the stored verdict, by which lists search.
    judged: Mapped[Verdict | None]
    test: Mapped[str | None]
    content: Mapped[dict[str, Any]]
    # Evidence is looked up by a `Symptom`'s error and compared by the rest. Version 1 stored neither, so is none.
    error: Mapped[str | None]
    symptom: Mapped[dict[str, Any] | None]

    @staticmethod
    def columns_of(finding: Finding) -> dict[str, Any]:
        symptom = Symptom.of(finding)
        return {
            "signature": None if finding.generic else finding.signature,
            "rule": finding.rule,
            "verdict": finding.verdict,
            "test": finding.test,
            "content": asdict(finding),
            "error": symptom.error,
            "symptom": asdict(symptom),
        }

    @property
    def finding(self) -> Finding:
        finding = _FINDING.validate_python(self.content)
        # Version 1 stored a finding for each test.
        return replace(finding, tests=(finding.test,)) if finding.test and not finding.tests else finding


# What lists show for a finding. Until its commit has been judged, that is what its log says.
LISTED_VERDICT = func.coalesce(StoredFinding.judged, StoredFinding.verdict)
