"""The parts of a finding's report reach the JSON, the comment and the page, unless the log is withheld."""

import json
from dataclasses import replace

import pytest
import sqlalchemy as sa

from app.builds.finding_tables import StoredFinding
from app.builds.scan_log import diagnose_log
from app.builds.tables import Job
from app.worker import diagnose
from classifiers.models import RunnerUp
from tests.logs import failing_test
from tests.web.browsing import Person

TEST = "tests/test_ordering.py::test_bandwidth"
PARTS = {
    "error_type": "SecretError",
    "function": "secret_function",
    "statement": "secret_statement(<img>)",
    "explanation": ("secret explanation",),
    "tests": (TEST, "secretOne", "secretTwo"),
    "occurrences": 3,
}


def with_parts(*arguments):
    diagnosis = diagnose_log(*arguments)
    finding = diagnosis.findings[0]
    finding = replace(finding, **PARTS, values=("71.5 GiB" if "71.5" in finding.text else "2.01 GiB",))
    more = {"stopped_early": "a secret crash", "runners_up": (RunnerUp(3, "secret runner-up"),)}
    return replace(diagnosis, findings=(replace(finding, message="MemoryError"),), **more)


@pytest.mark.parametrize("setting", ["excerpts", "hidden"])
def test_the_parts_are_shown_as_far_as_the_log_is(make_world, monkeypatch, setting):
    monkeypatch.setattr(diagnose, "diagnose_log", with_parts)
    world = make_world(outside_logs=setting)
    repo = world.repository("example/solver")
    repo.start_run("test").fail("test", failing_test(message="MemoryError: 2.01 GiB"))
    pull = repo.open_pull()
    pull.start_run("test").fail("test", failing_test(message="MemoryError: 71.5 GiB"))
    comment = world.comment(pull)
    assert "and 2 more tests" in comment
    assert "fails on `main` too, but differently: `71.5 GiB` here, and `2.01 GiB` at" in comment
    with world.database.write() as session:
        session.execute(sa.update(Job).values(provider="jenkins"))

    row, person = max(world.rows(StoredFinding), key=lambda row: row.execution_id), Person(world)
    public = world.client.get("/api/v1/repos/example/solver/pulls/1")
    paths = ("pulls/1", f"jobs/{row.execution_id}")
    summary, diagnosis = (person.get(f"/repos/example/solver/{path}").text for path in paths)
    if setting == "hidden":
        for told in ("secret", "gib", "memoryerror", row.signature, row.finding.title.lower()):
            assert told not in (public.text + summary + diagnosis).lower()
        return
    (job,) = public.json()["jobs"]
    assert job["findings"][0].items() >= json.loads(json.dumps(PARTS | {"values": ["71.5 GiB"]})).items()
    assert (job["stopped_early"], job["runners_up"]) == ("a secret crash", [{"line": 3, "text": "secret runner-up"}])
    assert "and 2 more tests" in summary and "secret_statement(&lt;img&gt;)" in diagnosis
    for told in (
        "SecretError",
        "secret_function",
        "secret explanation",
        "secretTwo",
        "secret crash",
        "runner-up",
    ):
        assert told in diagnosis
