"""Identify workflows by their path, and store commits' lineages and findings' last verdicts"""

from collections import Counter, defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_ACTIONS = "github-actions"
_BATCH = 500

# A repository's id, and a workflow's path.
_Workflow = tuple[int, str]


def upgrade() -> None:
    workflows = op.create_table(
        "workflows",
        sa.Column("repository_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("was_merged", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_workflows_repository_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("repository_id", "path", name=op.f("pk_workflows")),
        sa.UniqueConstraint("repository_id", "label", name=op.f("uq_workflows_repository_id_label")),
    )
    op.add_column("comparisons", sa.Column("lineage", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("findings", sa.Column("judged", sa.String(32), nullable=True))

    connection, tables = op.get_bind(), sa.MetaData()
    tables.reflect(connection, only=["runs", "jobs", "executions", "test_records"])
    taken: set[tuple[int, str]] = set()
    for (repository_id, path), names in _runs_by_workflow(connection, tables.tables["runs"]).items():
        label = next(name for name in _labels(path, names) if (repository_id, name) not in taken)
        taken.add((repository_id, label))
        was_merged = _move_executions(connection, tables, repository_id, list(names), label)
        connection.execute(
            workflows.insert().values(repository_id=repository_id, path=path, label=label, was_merged=was_merged)
        )


def _runs_by_workflow(connection: sa.Connection, runs: sa.Table) -> dict[_Workflow, dict[int, str]]:
    """Each run's name, by its id."""
    found: dict[_Workflow, dict[int, str]] = defaultdict(dict)
    query = sa.select(runs.c.id, runs.c.repository_id, runs.c.files, runs.c.workflow).where(runs.c.provider == _ACTIONS)
    for run_id, repository_id, files, name in connection.execute(query.order_by(runs.c.id)):
        if files:
            found[repository_id, files[0]][run_id] = name
    return found


def _labels(path: str, names: dict[int, str]) -> list[str]:
    """Best first. A name is the workflow's own if most of its runs have it."""
    ((name, count),) = Counter(names.values()).most_common(1)
    by_file = [path.rpartition("/")[2], path, f"{path} {min(names)}"]
    return [name, *by_file] if 2 * count > len(names) else by_file


def _move_executions(
    connection: sa.Connection, tables: sa.MetaData, repository_id: int, run_ids: list[int], label: str
) -> bool:
    """Return whether any had to move."""
    jobs, executions, has_moved = tables.tables["jobs"], tables.tables["executions"], False
    for start in range(0, len(run_ids), _BATCH):
        in_batch = executions.c.run_id.in_(run_ids[start : start + _BATCH])
        own = jobs.select().where(jobs.c.id.in_(sa.select(executions.c.job_id).where(in_batch)))
        for job in connection.execute(own.where(jobs.c.workflow != label)).all():
            identity = {"repository_id": repository_id, "provider": _ACTIONS, "workflow": label, "name": job.name}
            target = connection.scalar(sa.select(jobs.c.id).filter_by(**identity)) or connection.scalar(
                jobs.insert().values(**identity, family=job.family).returning(jobs.c.id)
            )
            connection.execute(executions.update().where(in_batch, executions.c.job_id == job.id).values(job_id=target))
            if connection.scalar(sa.select(executions.c.id).filter_by(job_id=job.id).limit(1)) is None:
                connection.execute(jobs.delete().filter_by(id=job.id))
                _move_records(connection, tables, repository_id, job.family, job.workflow, label)
            has_moved = True
    return has_moved


def _move_records(
    connection: sa.Connection, tables: sa.MetaData, repository_id: int, family: str, old: str, new: str
) -> None:
    """One for each test is kept until the service has classified it again."""
    jobs, records = tables.tables["jobs"], tables.tables["test_records"]
    place = {"repository_id": repository_id, "family": family}
    if connection.scalar(sa.select(jobs.c.id).filter_by(**place, workflow=old).limit(1)) is None:
        known = records.alias()
        numbers = sa.select(known.c.number).filter_by(**place, workflow=new)
        connection.execute(records.delete().filter_by(**place, workflow=old).where(records.c.number.in_(numbers)))
        connection.execute(records.update().filter_by(**place, workflow=old).values(workflow=new))
