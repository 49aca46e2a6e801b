"""Store each failed job's verdict, starting from the last one in its history"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
BATCH = 1000


def upgrade() -> None:
    verdicts = op.create_table(
        "verdicts",
        sa.Column("execution_id", BIG, nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("repository_id", BIG, nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("verdict", sa.String(32), nullable=False),
        sa.Column("standing", sa.Text(), nullable=False),
        sa.Column("judgement", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("observed", sa.Text(), nullable=False),
        sa.Column("rules", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["execution_id"], ["executions.id"], name="fk_verdicts_execution_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name="fk_verdicts_repository_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("execution_id", "subject", name="pk_verdicts"),
    )
    op.create_index("ix_verdicts_repository_id_sha", "verdicts", ["repository_id", "sha"])
    op.create_index("ix_commits_repository_id_changed_at", "commits", ["repository_id", "changed_at"])
    op.add_column("commits", sa.Column("is_unjudged", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("runs", sa.Column("has_context", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("executions", sa.Column("evidence_version", BIG, server_default="0", nullable=False))
    op.drop_column("executions", "announced")
    op.drop_column("open_tasks", "is_firm")
    op.drop_column("test_readings", "log_read_at")
    faulty = sa.text("faults IS NOT NULL")
    op.create_index(
        "ix_test_readings_faults", "test_readings", ["execution_id"], sqlite_where=faulty, postgresql_where=faulty
    )
    op.execute("UPDATE runs SET has_context = true WHERE id IN (SELECT run_id FROM executions WHERE state = 'failed')")
    _copy_last_verdicts(verdicts)
    op.execute(
        """UPDATE commits SET is_unjudged = true WHERE (repository_id, sha) IN (
               SELECT e.repository_id, e.head_sha FROM executions e JOIN runs r ON r.id = e.run_id
               WHERE e.state = 'failed' AND (r.base_branch IS NOT NULL OR NOT EXISTS (
                   SELECT 1 FROM verdicts v JOIN executions f ON f.id = v.execution_id
                   WHERE f.run_id = e.run_id AND f.job_id = e.job_id)))"""
    )


def _copy_last_verdicts(verdicts: sa.Table) -> None:
    """Not one that was given before a later attempt of its job failed."""
    query = sa.text(
        """SELECT c.id, c.repository_id, c.sha, c.pull_number, c.execution_id, c.verdict, c.standing, c.evidence
           FROM verdict_changes c JOIN executions e ON e.id = c.execution_id
           WHERE c.id > :after AND NOT EXISTS (
                 SELECT 1 FROM verdict_changes n WHERE n.execution_id = c.execution_id AND n.id > c.id
                 AND coalesce(n.pull_number, 0) = coalesce(c.pull_number, 0))
             AND NOT EXISTS (
                 SELECT 1 FROM executions l WHERE l.run_id = e.run_id AND l.job_id = e.job_id
                 AND l.attempt > e.attempt AND l.examined_at > c.changed_at AND l.state = 'failed')
           ORDER BY c.id LIMIT :batch"""
    ).columns(evidence=sa.JSON())
    after = 0
    while changes := op.get_bind().execute(query, {"after": after, "batch": BATCH}).all():
        op.bulk_insert(verdicts, [_verdict(change) for change in changes])
        after = changes[-1].id


def _verdict(change: Any) -> dict[str, Any]:
    kinds = {item["kind"] for item in change.evidence}
    ruling = {"verdict": change.verdict, "standing": change.standing, "evidence": change.evidence}
    ruling["new_intermittent"] = change.verdict == "legit" and "rerun_new_intermittent" in kinds
    return {
        **{name: getattr(change, name) for name in ("repository_id", "sha", "execution_id", "verdict", "standing")},
        "subject": f"pull/{change.pull_number}" if change.pull_number else "queue",
        "judgement": {"ruling": ruling, "failures": [], "is_marked": "marked" in kinds},
        "observed": "",
        "rules": "",
    }
