from dataclasses import replace

import pytest

from tests.logs import COMPILE_ERROR, CONDA


@pytest.fixture
def pull(repo):
    pull = repo.open_pull()
    pull.start_run("build").succeed()
    return pull


def fail_in_the_queue(repo, pull, output):
    pull.tell("enqueued")
    commit, branch = repo.enqueue(pull)
    repo.start_run("build", commit=commit, branch=branch, event="merge_group").fail("build", output)


def test_the_comment_says_what_failed_in_the_queue_until_the_next_try(world, repo, pull):
    fail_in_the_queue(repo, pull, CONDA)
    pull.tell("dequeued", reason="CI_FAILURE")
    late = world.hub.outbox[-1]
    body = world.comment(pull)
    assert "Removed from the merge queue: CI failed there" in body.splitlines()[1]
    assert "flaky: conda could not download" in body and "Add it to the queue again" in body
    fail_in_the_queue(repo, pull, COMPILE_ERROR)
    world.deliver()
    world.deliver(replace(late, guid="sent-late"))
    assert "merge queue" not in world.comment(pull)
    pull.tell("dequeued", reason="CI_FAILURE")
    assert "legit: `graph.cpp`" in world.comment(pull) and "queue again" not in world.comment(pull)
    assert "See what failed there" in world.client.get(f"/repos/{repo.state.full_name}/pulls/1").text
    pull.push()
    assert "merge queue" not in world.comment(pull)


def test_a_conflict_is_told_and_a_persons_own_removal_is_not(world, repo, pull):
    fail_in_the_queue(repo, pull, CONDA)
    pull.tell("dequeued", reason="MANUAL")
    world.settle()
    assert world.own_comments(pull) == []
    pull.tell("enqueued").tell("dequeued", reason="MERGE_CONFLICT")
    assert "it conflicts with" in world.comment(pull) and "conda" not in world.comment(pull)
