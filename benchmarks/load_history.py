"""Fills a database with a month of earlier jobs, under the names that the load benchmark uses."""

from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from app.builds.finding_tables import StoredFinding
from app.builds.tables import BaseCommit, Commit, Execution, Job, Run
from app.core.database import Database
from classifiers.diagnosis import diagnose
from tests.logs import CONDA, failing_test

SPAN = timedelta(days=30)
FAILING_EVERY = 20
# Far above the ids that the service itself will hand out.
FIRST_ID = 10**9


def store_history(database: Database, repository_id: int, count: int) -> None:
    """Every other commit is on the base branch."""
    findings = [StoredFinding.columns_of(diagnose([text.encode()]).findings[0]) for text in (CONDA, failing_test())]
    with database.write() as session:
        jobs = list(session.scalars(sa.select(Job.id).filter_by(repository_id=repository_id)))
        commits = count // len(jobs)
        rows: dict[Any, list[dict[str, Any]]] = {t: [] for t in (Commit, BaseCommit, Run, Execution, StoredFinding)}
        for number in range(commits):
            sha, at, own = (
                f"{number:040x}",
                datetime.now(UTC) - SPAN * (1 - number / commits),
                {"repository_id": repository_id},
            )
            rows[Commit].append({**own, "sha": sha, "first_seen_at": at, "changed_at": at, "runs_listed_at": at})
            if branch := "main" if number % 2 else None:
                rows[BaseCommit].append(
                    {**own, "branch": branch, "sha": sha, "arrived_at": at, "first_run": "1", "message": ""}
                )
            shared = {**own, "head_sha": sha, "attempt": 1, "created_at": at, "url": ""}
            run = {"provider": "github-actions", "workflow": "Workflow0", "files": [".github/workflows/workflow0.yml"]}
            state = {"event": "push", "base_branch": branch, "state": "failed", "listed_stage": "1/finished"}
            rows[Run].append({**shared, **run, **state, "id": FIRST_ID + number, "provider_id": str(number)})
            for job_id in jobs:
                id_ = FIRST_ID + len(rows[Execution])
                has_failed = (id_ + number) % FAILING_EVERY == 0
                keys = {"id": id_, "provider_id": str(id_), "job_id": job_id, "run_id": FIRST_ID + number}
                blank = {"machine": "", "notes_id": "", "labels": [], "failed_steps": [], "skipped_steps": []}
                ended = {"state": "failed" if has_failed else "passed", "completed_at": at, "examined_at": at}
                rows[Execution].append({**shared, **keys, **blank, **ended})
                if has_failed:
                    columns = findings[number % len(findings)]
                    rows[StoredFinding].append({**own, **columns, "execution_id": id_, "rank": 0})
        for table, values in rows.items():
            session.execute(sa.insert(table), values)
    database.refresh_statistics()
