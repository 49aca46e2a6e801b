"""Jobs that another CI sends in, and the tokens that let it."""

import hashlib
import hmac
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal
from uuid import uuid4

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from app.builds.finding_tables import StoredLog
from app.builds.project import Project
from app.builds.record_runs import record_job, record_run
from app.builds.scan_log import store_log
from app.builds.tables import Execution, Run
from app.core.log_blocks import PackedLog
from app.core.tasks import Work
from app.flaky_tests.record_results import record_results
from app.flaky_tests.tables import UploadToken
from app.integrations.providers.interface import UNTRUSTED, JobReport, RunReport, State
from app.integrations.providers.uploads import Uploads
from classifiers.models import LogError
from classifiers.reports.results import read_results

TOKEN_PREFIX = "citriage_upload_"

_Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]


class Claim(BaseModel):
    """What an upload says about its job."""

    model_config = ConfigDict(extra="forbid")

    sha: str = Field(pattern=r"^(?:[0-9a-f]{40}|[0-9a-f]{64})$")
    job: _Name
    run: _Name
    status: Literal["passed", "failed"]
    workflow: _Name = "CI"
    attempt: int = Field(default=1, ge=1, le=1000)
    # The branch whose own run this is. Without it, the commit is taken for a PR's head.
    branch: _Name | None = None
    url: str = Field(default="", max_length=2000, pattern=r"^(?:https?://\S+)?$")
    seconds: int = Field(default=0, ge=0, le=30 * 86400)


@dataclass(frozen=True)
class Receipt:
    duplicate: bool
    tests: int
    failed: int
    # Each file that could not be read, with the cause.
    faults: list[str]
    # The files in the log's zip that are no logs, each with the reason.
    skipped: list[str]


def issue_token(project: Project, trusted: bool) -> str:
    """It replaces the earlier one of its kind. Only its digest is kept."""
    token = TOKEN_PREFIX + secrets.token_hex(24)
    with project.write() as session:
        session.merge(UploadToken(repository_id=project.id, trusted=trusted, digest=_digest(token)))
    return token


def revoke_token(project: Project, trusted: bool) -> None:
    with project.write() as session:
        session.execute(sa.delete(UploadToken).filter_by(repository_id=project.id, trusted=trusted))


def find_token(project: Project, token: str) -> UploadToken | None:
    with project.read() as session:
        own = session.scalars(sa.select(UploadToken).filter_by(repository_id=project.id))
        return next((row for row in own if hmac.compare_digest(row.digest, _digest(token))), None)


def receive(
    project: Project, claim: Claim, trusted: bool, log: Path | None, reports: Sequence[tuple[Path, str]]
) -> Receipt:
    """A job's attempt counts once: a second upload of it changes nothing."""
    services = project.services
    results = services.processes.run(read_results, reports, claim.status == "passed")
    faults, packed, skipped = list(results.faults), None, list[str]()
    if log:
        key = f"{project.id}/upload-{uuid4().hex}.log.gz"
        try:
            packed, skipped = services.processes.run(
                store_log, services.logs, key, log, services.settings.max_log_bytes
            )
        except LogError as error:
            faults.append(f"the log: {error}")
    with project.write() as session:
        if execution := _record(project, session, claim, trusted, packed):
            record_results(project, session, execution, results)
            project.schedule(session, Work.FETCH_CONTEXT, claim.sha)
    if packed and not execution:
        services.logs.delete(packed.key)
    return Receipt(execution is None, len(results.tests), len(results.failed), faults, skipped)


def _record(project: Project, session: Session, claim: Claim, trusted: bool, log: PackedLog | None) -> Execution | None:
    """Each job is a run of its own, as nothing says when the others are done. None if it is known already."""
    # With the token's kind in the id, an ordinary token cannot add an attempt to a trusted run.
    identity = _digest(json.dumps([claim.sha, claim.workflow, claim.job, claim.run, claim.branch]))[:32]
    run_id = identity if trusted else UNTRUSTED + identity
    run, job = _reports(project, claim, run_id)
    query = sa.select(Execution).join(Run).where(Run.repository_id == project.id, Run.provider == Uploads.name)
    query = query.where(Run.provider_id == run_id, Execution.provider_id == job.id)
    if session.scalar(query):
        return None
    record_run(project, session, run)
    record_job(project, session, job)
    execution = session.scalars(query).one()
    execution.run.listed_stage = execution.run.stage
    if log:
        session.add(StoredLog(execution_id=execution.id, key=log.key, blocks=list(log.blocks)))
    return execution


def _reports(project: Project, claim: Claim, run_id: str) -> tuple[RunReport, JobReport]:
    now, state = project.now(), State(claim.status)
    began = now - timedelta(seconds=claim.seconds)
    run = RunReport(
        provider=Uploads.name,
        id=run_id,
        workflow=claim.workflow,
        attempt=claim.attempt,
        state=state,
        event="push" if claim.branch else "pull_request",
        head_sha=claim.sha,
        head_branch=claim.branch or "",
        head_repository_id=project.id if claim.branch else None,
        head_owner="",
        url=claim.url,
        created_at=began,
        updated_at=now,
    )
    job_id = f"{run_id}/{claim.attempt}"
    names = (claim.workflow, claim.job, claim.sha)
    job = JobReport(
        Uploads.name, job_id, run_id, claim.attempt, *names, state, claim.url, started_at=began, completed_at=now
    )
    return run, job


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
