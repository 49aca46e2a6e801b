"""Real failures that look like someone else's, with the check run as a gate."""

import pytest

from tests.logs import failing_test

FAILS = failing_test()
MISSING_HEADER = "src/solver.cpp:3:10: fatal error: generated/version.h: No such file or directory"
FULL_DISK = "cp: error writing 'build/cache.bin': No space left on device"
KILLED = """FAILED: src/CMakeFiles/solver.dir/solver.cpp.o
c++: fatal error: Killed signal terminated program cc1plus
compilation terminated."""


@pytest.fixture
def repo(world):
    return world.repository(config='check = "gate"')


def ruling(world, pull, job=None):
    """The verdict, and whether the gate is open."""
    return world.verdict(pull, job), world.check(pull.repo, pull.sha).get("conclusion") == "success"


def run_with(source, names, failing):
    run = source.start_run(*names)
    for name in failing:
        run.fail(name, FAILS)
    return run.succeed() if len(failing) < len(names) else run


@pytest.mark.parametrize(
    ("names", "verdict"),
    [
        (("test (18)", "test (22)"), "legit tentative"),
        (("gpu (ubuntu, 70)", "gpu (ubuntu, 90)"), "legit tentative"),
        (("test (1)", "test (2)"), "upstream confirmed"),
    ],
)
def test_a_jobs_own_pass_outranks_a_siblings_failure_unless_the_test_has_moved(world, repo, names, verdict):
    run_with(repo, names, failing=names[:1])
    only_second, both = repo.open_pull(), repo.open_pull()
    run_with(only_second, names, failing=names[1:])
    run_with(both, names, failing=names)
    assert ruling(world, only_second) == (verdict, verdict == "upstream confirmed")
    assert ruling(world, both, names[1]) == ("legit tentative", False)


def test_a_siblings_failure_confirms_nothing_while_the_job_is_still_running_on_the_base(world, repo):
    base = repo.start_run("test (18)", "test (22)").fail("test (18)", FAILS)
    run_with(pull := repo.open_pull(), ["test (22)"], failing=["test (22)"])
    assert ruling(world, pull) == ("upstream tentative", False)
    base.succeed()
    assert ruling(world, pull) == ("legit tentative", False)


def race(pull):
    pull.start_run("test").fail("test", FAILS).rerun("test").succeed()
    return pull


def test_a_pull_request_that_shares_code_with_the_change_is_no_evidence(world, repo):
    pull = repo.open_pull()
    first_head, middle = pull.state.head, repo.open_pull("second", base=pull.state.branch)
    on_top = race(repo.open_pull("third", base=middle.state.branch))
    race(repo.open_pull("branched", start=first_head))
    repo.push()
    race(repo.open_pull("rebased", start=first_head).rebase())
    race(pull.push())
    assert ruling(world, pull) == ("legit tentative", False)
    assert world.jobs(pull)["test"]["new_intermittent"]

    commit, branch = repo.enqueue(pull)
    repo.start_run("test", commit=commit, branch=branch, event="merge_group").fail("test", FAILS)
    world.settle()
    assert world.get(repo, f"commits/{commit.sha}")["jobs"][0]["verdict"] == "legit"

    # It has moved on before we hear of it.
    race(repo.open_pull("unrelated")).push()
    assert ruling(world, pull) == ("flaky confirmed", True)
    assert f"#{on_top.number}" not in world.evidence(pull)["seen_on_other_pulls"]


@pytest.mark.parametrize(
    ("changed", "verdict"),
    [("src/solver.cpp", "legit tentative"), ("CMakeLists.txt", "legit tentative"), ("README.md", "flaky confirmed")],
)
def test_a_build_error_that_passes_on_rerun_may_be_a_race_that_the_change_brought(world, repo, changed, verdict):
    pull = repo.open_pull(files={changed: "+x"})
    pull.start_run("build").fail("build", MISSING_HEADER).rerun("build").succeed()
    assert ruling(world, pull) == (verdict, verdict == "flaky confirmed")
    assert world.jobs(pull)["build"]["new_intermittent"] == (verdict == "legit tentative")


def fail_twice(pull, output, runner="linux-01"):
    pull.start_run("build").fail("build", output, runner=runner).rerun("build").fail("build", output, runner=runner)
    return pull


def test_a_change_that_uses_up_its_machine_is_not_infra_while_no_one_else_has_it(world, repo):
    repo.start_run("build").succeed()
    fail_twice(repo.open_pull("elsewhere"), FULL_DISK, runner="linux-02")
    world.wait(hours=1)
    for author in ("one", "another"):
        repo.open_pull(author).start_run("test").fail("test", FAILS, runner="linux-01")
    filling, killing = fail_twice(repo.open_pull(), FULL_DISK), fail_twice(repo.open_pull(), KILLED, "linux-03")
    for author in ("second", "third"):
        fail_twice(repo.open_pull(author, start=filling.state.head), FULL_DISK)
    assert (world.verdict(filling), world.verdict(killing)) == ("unknown tentative", "legit confirmed")
    fail_twice(repo.open_pull("unrelated"), FULL_DISK)
    assert world.verdict(filling) == "infra tentative"


def test_a_full_disk_is_the_machines_only_while_someone_else_has_it_there(world, repo):
    def fill(source, runner):
        source.start_run("build").fail("build", FULL_DISK, runner=runner)
        return source

    def succeed_on(runner):
        repo.start_run("build", commit=repo.push()).succeed("build", runner=runner)

    succeed_on("linux-03")
    alone = fill(repo.open_pull(), "linux-01")
    assert (world.verdict(alone), set(world.evidence(alone))) == ("unknown tentative", {"rule_used_up", "base_passed"})
    repo.start_run("docs").fail("docs", FULL_DISK, runner="linux-02")
    beside_the_base = fill(repo.open_pull(), "linux-02")
    assert world.verdict(beside_the_base) == "infra tentative"
    world.wait(hours=1)
    succeed_on("linux-02")
    world.wait(minutes=1)
    assert world.verdict(fill(repo.open_pull(), "linux-02")) == "unknown tentative"


@pytest.mark.parametrize(("changed", "verdict"), [("requirements.txt", "legit"), ("README.md", "flaky")])
def test_a_changed_dependency_may_be_why_a_flaky_test_lost_its_connection(world, repo, changed, verdict):
    reset = failing_test(message="ConnectionResetError: [Errno 104] Connection reset by peer")
    repo.start_run("test").fail("test", reset).rerun("test").succeed()
    pull = repo.open_pull(files={changed: "+x"})
    pull.start_run("test").fail("test", reset)
    assert world.verdict(pull) == f"{verdict} tentative"


def test_a_reverted_change_does_not_vouch_for_itself(world, repo):
    original = race(repo.open_pull("first-author"))
    race(repo.open_pull("branched", start=original.state.head))
    original.close()
    title = f"Use threads (#{original.number})"
    repo.start_run("test", commit=repo.push(message=title)).succeed()
    never_rebased = repo.open_pull("lower")
    repo.start_run("test", commit=repo.push(message=f'Revert "{title}"')).succeed()
    race(repo.open_pull("upper", base=never_rebased.state.branch))
    assert ruling(world, race(repo.open_pull(title="Threads, second try"))) == ("legit tentative", False)


def test_the_pull_request_below_excuses_a_failure_but_opens_no_gate(world, repo):
    repo.start_run("test").succeed()
    lower = repo.open_pull("lower")
    lower.start_run("test").fail("test", FAILS)
    upper = repo.open_pull(base=lower.state.branch)
    upper.start_run("test").fail("test", FAILS)
    assert (ruling(world, upper), world.verdict(lower)) == (("upstream tentative", False), "legit tentative")
    lower.push().start_run("test").succeed()
    after_the_fix = repo.open_pull(base=lower.state.branch)
    after_the_fix.start_run("test").fail("test", FAILS)
    assert world.verdict(after_the_fix) == "legit tentative"


def test_a_crash_moves_between_shards_only_once_the_old_shard_has_passed(world, repo):
    first, second = names = ("unit (1, 2)", "unit (2, 2)")
    crash = "graph_test: src/graph.cpp:6: int degree(int): Assertion `vertex >= 0' failed."
    repo.start_run(*names).fail(first, crash).succeed()
    run = (pull := repo.open_pull()).start_run(*names).fail(second, crash)
    assert world.verdict(pull) == "legit tentative"
    run.succeed()
    assert world.verdict(pull) == "upstream confirmed"


def test_a_race_that_was_seen_while_the_change_was_on_the_base_does_not_excuse_landing_it_again(world, repo):
    repo.start_run("test", commit=repo.push(message="Use threads (#7)")).succeed()
    race(repo.open_pull("unlucky"))
    repo.start_run("test", commit=repo.push()).fail("test", FAILS).rerun("test").succeed()
    repo.start_run("test", commit=repo.push()).succeed()
    repo.start_run("test", commit=repo.push(message='Revert "Use threads (#7)"')).succeed()
    pull = race(repo.open_pull(title="Use threads, second try"))
    assert ruling(world, pull) == ("legit tentative", False)
    race(repo.open_pull("after the revert"))
    assert ruling(world, pull) == ("flaky confirmed", True)


def timed(seconds):
    return failing_test(message=f"AssertionError: the solver took {seconds} s")


def allocating(size):
    return failing_test(message=f"MemoryError: Unable to allocate {size} GiB for an array")


def type_errors(*places):
    errors = [f'{place}: error: Name "config" is not defined  [name-defined]' for place in places]
    return "\n".join([*errors, f"Found {len(places)} errors in 1 file (checked 9 source files)"])


def expectations(*lines):
    failures = "".join(
        f"tests/graph_test.cc:{40 + at}: Failure\nValue of: {line}\n  Actual: false\nExpected: true\n"
        for at, line in enumerate(lines)
    )
    return f"""[ RUN      ] Graph.Reorder
{failures}[  FAILED  ] Graph.Reorder (0 ms)
[==========] 1 test from 1 test suite ran. (0 ms total)
[  PASSED  ] 0 tests.
[  FAILED  ] 1 test, listed below:
[  FAILED  ] Graph.Reorder"""


# For each job: its output on the base, and on the pull request.
LOOK_ALIKES = {
    "segfault": (FAILS, FAILS + "./ci/run.sh: line 7:  2113 Segmentation fault      (core dumped) python smoke.py"),
    "abi": (FAILS, FAILS + "error: ABI is incompatible"),
    "coverage": (FAILS, FAILS + "FAIL Required test coverage of 90% not reached. Total coverage: 71.20%"),
    "folder": (type_errors("api/src/main.py:3"), type_errors("web/src/main.py:3")),
    "count": (type_errors("src/main.py:3"), type_errors("src/main.py:3", "src/main.py:18", "src/main.py:40")),
    "statement": (FAILS, FAILS.replace("bandwidth(reorder(GRID))", "profile(reorder(GRID))")),
    "expect": (expectations("is_sorted(rows)"), expectations("is_sorted(rows)", "is_symmetric(matrix)")),
    "memory": (allocating("2.01"), allocating("71.5")),
    "time": (timed("1.02"), timed("480")),
}


def test_the_base_excuses_only_what_it_has_too(world, repo):
    base, same, different = (source.start_run(*LOOK_ALIKES) for source in (repo, repo.open_pull(), repo.open_pull()))
    for job, (on_base, own) in LOOK_ALIKES.items():
        base.fail(job, on_base)
        same.fail(job, on_base)
        different.fail(job, own)
    world.settle()
    same, different = (world.get(repo, f"pulls/{number}")["jobs"] for number in (1, 2))
    assert {job["name"]: job["verdict"] for job in same} == dict.fromkeys(LOOK_ALIKES, "upstream")
    assert {job["name"] for job in different if job["verdict"] in ("legit", "unknown")} == set(LOOK_ALIKES)
    said = " ".join(item["text"] for job in different for item in job["evidence"])
    for own, other in (("71.5 GiB", "2.01 GiB"), ("480 s", "1.02 s")):
        assert f"It fails on `main` too, but differently: `{own}` here, and `{other}`" in said


COLLECTION_ERROR = """collected 480 items / 1 error

==================================== ERRORS ====================================
_____________________ ERROR collecting tests/test_io.py ________________________
tests/test_io.py:1: in <module>
    from solver.io import read_matrix
E   ImportError: cannot import name 'read_matrix' from 'solver.io' (solver/io.py)
=========================== short test summary info ============================
ERROR tests/test_io.py
!!!!!!!!!!!!!!!!!!!! Interrupted: 1 error during collection !!!!!!!!!!!!!!!!!!!!
=============================== 1 error in 0.41s ==============================="""
FIRST_FAILURE = FAILS.replace(
    "\n========================= 1 failed", "\n!!!!!!!!!! stopping after 1 failures !!!!!!!!!!\n===== 1 failed"
)


@pytest.mark.parametrize("output", [COLLECTION_ERROR, FIRST_FAILURE], ids=["collection", "-x"])
def test_a_broken_base_that_keeps_the_tests_from_running_keeps_the_gate_shut(world, repo, output):
    repo.start_run("test").fail("test", output)
    pull = repo.open_pull()
    pull.start_run("test").fail("test", output)
    assert ruling(world, pull) == ("upstream confirmed", False)
    assert "its tests did not run" in world.comment(pull)


def test_a_network_error_excuses_neither_a_later_error_nor_the_jobs_own_server(world, repo):
    unavailable = "curl: (22) The requested URL returned error: 503"
    later = repo.open_pull()
    later.start_run("build").fail("build", f"{unavailable}\nERROR: request schema changed")
    own_server = "requests.exceptions.HTTPError: 502 Server Error: Bad Gateway for url: http://localhost:8080/solve"
    crashed, outside = (fail_twice(repo.open_pull(), output) for output in (own_server, unavailable))
    assert world.verdict(later).split()[0] in ("legit", "unknown")
    assert (world.verdict(crashed), world.verdict(outside)) == ("legit confirmed", "infra confirmed")
