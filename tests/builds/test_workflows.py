"""A workflow is known by its file, whatever its runs are called."""

import sqlalchemy as sa

from app.builds.tables import Execution, Job, Workflow
from app.core.migrate import migrate
from app.flaky_tests.tables import Record
from app.worker.upgrade_findings import start_upgrade
from tests.logs import failing_test

PATTERN = "..F...F...F..."


def play(world, repo):
    for number, mark in enumerate(PATTERN):
        repo.push()
        run = repo.start_run("test", name=f"Test push {number}")
        run.fail("test", failing_test()) if mark == "F" else run.succeed()
    # Each job is heard of before its run.
    world.deliver(*reversed(world.take_webhooks()))
    world.settle()


def test_runs_with_names_of_their_own_share_their_jobs(world, repo):
    play(world, repo)
    assert [(job.workflow, job.name) for job in world.rows(Job)] == [("ci.yml", "test")]
    assert [(record.health, record.failures, record.runs) for record in world.rows(Record)] == [("flaky", 3, 14)]


def test_workflows_that_share_a_name_do_not_share_their_jobs(world, repo):
    repo.start_run("test").succeed()
    repo.start_run("test", workflow="Other", name="CI").succeed()
    world.settle()
    assert sorted(job.workflow for job in world.rows(Job)) == ["CI", "other.yml"]


def test_jobs_that_were_stored_under_their_runs_names_are_merged(make_world, database_url):
    world = make_world(database_url=database_url)
    play(world, world.repository())
    with world.database.write() as session:
        (record,) = session.scalars(sa.select(Record))
        session.expunge(record)
        for execution in session.scalars(sa.select(Execution)).all():
            job, name = execution.job, execution.run.workflow
            execution.job = Job(
                repository_id=job.repository_id, provider=job.provider, workflow=name, name=job.name, family=job.family
            )
            if execution.state == "failed":
                columns = {column.key: getattr(record, column.key) for column in Record.__table__.columns}
                session.add(Record(**columns | {"workflow": name, "health": "broken", "runs": 1, "failures": 1}))
        session.flush()
        for table in (Job, Record):
            session.execute(sa.delete(table).filter_by(workflow="ci.yml"))
        for statement in (
            "DROP TABLE workflows",
            "ALTER TABLE comparisons DROP COLUMN lineage",
            "ALTER TABLE findings DROP COLUMN judged",
            "UPDATE alembic_version SET version_num = '0007'",
        ):
            session.execute(sa.text(statement))

    migrate(world.database, "0008")
    assert [job.workflow for job in world.rows(Job)] == [row.workflow for row in world.rows(Record)] == ["ci.yml"]
    assert len(world.rows(Execution)) == len(PATTERN)
    start_upgrade(world.services)
    world.settle()
    assert [(record.health, record.failures, record.runs) for record in world.rows(Record)] == [("flaky", 3, 14)]
    assert not any(workflow.was_merged for workflow in world.rows(Workflow))
