"""Steps that the tests of test history share."""

import re

from app.cli.demo.flaky_samples import LINUX, MESSAGES, OVERLAP, finish

FLAKE = {OVERLAP: MESSAGES[OVERLAP]}


def land(world, repo, pattern, job=LINUX, failures=FLAKE):
    """A commit on main for each mark: `.` passes, `F` fails, `R` fails and passes on rerun."""
    for mark in pattern:
        repo.push()
        run = finish(repo.start_run(job), job, {} if mark == "." else failures)
        if mark == "R":
            finish(run.rerun(job), job, {})
    world.settle()


def propose(repo, failures=FLAKE, job=LINUX, **options):
    pull = repo.open_pull(**options)
    return pull, finish(pull.start_run(job), job, failures)


def states(world, repo):
    world.settle()
    return {re.split("[.:]", test["name"])[-1]: test["state"] for test in world.get(repo, "tests")}


def details(world, repo, test=OVERLAP):
    world.settle()
    return world.get(repo, f"tests/{test}")


def strips(world, repo, test=OVERLAP):
    return {history["environment"]: history["strip"] for history in details(world, repo, test)["history"]}
