"""What the results of the probes that run no PR's code do to a verdict, and `/ci probe`."""

from dataclasses import replace

import pytest

from app.probes.tables import Probe, Runner
from tests.logs import COMPILE_ERROR, CUSPARSE

CRASH = "RuntimeError: CUDA error: unspecified launch failure"
NO_DEVICE = "RuntimeError: No CUDA GPUs are available"
STATUS = "error: CUSPARSE_STATUS_EXECUTION_FAILED in spmv"


def test_from_tentative_to_confirmed_without_blame(world, repo, make_runner, propose):
    pull, _ = propose(CUSPARSE)
    assert "probably real" in world.comment(pull)
    assert "probe_no_runner" in world.evidence(pull) and "GPU runner" not in world.comment(pull)
    runner = make_runner(repo)
    assert "being checked" in world.comment(pull)
    request = runner.answer(summary="`cusparseScsrmm2` is not in cuSPARSE 12.6")
    assert request == {"probe": "cusparse-symbol", "params": {"symbol": "cusparseScsrmm2"}}
    comment = world.comment(pull)
    assert "· confirmed" in comment
    assert "Confirmed on H100 80GB HBM3, CUDA 13.0: `cusparseScsrmm2` is not in cuSPARSE 12.6." in comment
    assert "introduced" not in comment.lower()


def test_a_confirmed_cause_that_the_base_has_too_stays_upstream(world, repo, runner, propose):
    repo.start_run("cuda").fail("cuda", CUSPARSE)
    pull, _ = propose(CUSPARSE)
    runner.answer()
    assert world.verdict(pull).startswith("upstream")
    assert "probe_confirmed" in world.evidence(pull)


def test_a_symbol_that_is_there_leaves_the_verdict(world, runner, propose):
    pull, _ = propose(CUSPARSE)
    runner.answer("not_reproduced")
    assert world.verdict(pull) == "legit tentative"
    assert runner.lease() is None


@pytest.mark.parametrize(
    ("machine", "outcome", "kind"),
    [
        ("gpu-01", "not_reproduced", "probe_kernels_good_here"),
        ("elsewhere", "not_reproduced", "probe_kernels_good"),
        ("elsewhere", "reproduced", "probe_measured"),
    ],
)
def test_sparse_kernels_neither_blame_nor_excuse(world, runner, propose, machine, outcome, kind):
    pull, _ = propose(STATUS, machine)
    if machine == "gpu-01":
        assert runner.answer("not_reproduced")["probe"] == "health"
    assert runner.answer(outcome)["probe"] == "sparse-kernels"
    assert world.verdict(pull) == "legit tentative"
    assert kind in world.evidence(pull)


def test_a_sick_machine_explains_a_sparse_failure_too(world, runner, propose):
    pull, _ = propose(STATUS, "gpu-01")
    assert runner.answer()["probe"] == "health"
    assert world.verdict(pull) == "infra tentative"


def test_a_sick_machine_excuses_only_its_own_gpu_failures(world, repo, runner, make_runner, propose):
    other = make_runner(repo, name="gpu-02")
    crashed, lost, miscompiled = (propose(log, "gpu-01")[0] for log in (CRASH, NO_DEVICE, COMPILE_ERROR))
    both, _ = propose(f"{COMPILE_ERROR}\n{NO_DEVICE}", "gpu-01")
    elsewhere, _ = propose(CRASH, "gpu-03")
    assert other.lease() is None
    assert runner.answer()["probe"] == "health"
    assert (world.verdict(crashed), world.verdict(lost)) == ("infra tentative", "infra confirmed")
    assert {world.verdict(pull) for pull in (miscompiled, both, elsewhere)} == {"legit tentative"}


def test_a_sick_machine_does_not_excuse_a_change_to_the_set_up(world, runner, propose):
    pull, _ = propose(NO_DEVICE, "gpu-01", files={"Dockerfile": "+ENV CUDA_VISIBLE_DEVICES="})
    runner.answer()
    assert not world.verdict(pull).startswith("infra")


def test_a_sick_machine_does_not_excuse_what_failed_on_another_too(world, runner, propose):
    pull, run = propose(CRASH, "gpu-03")
    run.rerun("cuda").fail("cuda", CRASH, runner="gpu-01")
    runner.answer()
    assert world.verdict(pull).startswith("legit")


def test_sickness_long_after_the_job_excuses_nothing(world, runner, propose):
    pull, _ = propose(CRASH, "gpu-01")
    world.wait(hours=3)
    runner.register().answer()
    assert world.verdict(pull) == "legit tentative"


def test_health_from_before_a_job_does_not_speak_for_it(world, runner, propose):
    first, _ = propose(CRASH, "gpu-01")
    runner.answer("not_reproduced")
    world.wait(minutes=5)
    second, _ = propose(CRASH, "gpu-01")
    runner.register().answer()
    assert (world.verdict(first), world.verdict(second)) == ("legit tentative", "infra tentative")
    assert "probe_machine_healthy" in world.evidence(first)


def test_a_sick_runner_gets_only_health_until_it_passes(world, runner, propose):
    propose(CRASH, "gpu-01")
    runner.answer()
    pull, _ = propose(CUSPARSE)
    for outcome in ("inconclusive", "not_reproduced"):
        assert world.rows(Runner)[0].sick_since
        assert runner.lease() is None
        assert world.verdict(pull) == "legit tentative"
        world.wait(minutes=11)
        assert runner.register().answer(outcome)["probe"] == "health"
    assert runner.answer()["probe"] == "cusparse-symbol"


def test_probes_can_be_left_to_the_command(world, repo, runner, propose):
    repo.configure("[probes]\nautomatic = false")
    pull, _ = propose(CUSPARSE)
    assert runner.lease() is None
    pull.comment("passer-by", "/ci probe")
    assert runner.lease() is None
    pull.comment("contributor", "/ci probe cuda")
    runner.answer()
    assert world.verdict(pull) == "legit confirmed"


def test_a_sick_machine_counts_for_failures_that_asked_for_no_probe(world, repo, runner, propose):
    repo.configure("[probes]\nautomatic = false")
    (asking, _), (silent, _) = propose(CRASH, "gpu-01"), propose(CRASH, "gpu-01")
    world.wait(minutes=1)
    asking.comment("contributor", "/ci probe")
    runner.answer()
    assert world.verdict(silent) == "infra tentative"


def test_only_a_writer_repeats_a_probe_that_answered(world, runner, propose):
    pull, _ = propose(CUSPARSE)
    runner.answer("inconclusive")
    pull.comment("contributor", "/ci probe")
    runner.answer()
    pull.comment("contributor", "/ci probe")
    assert "needs write access" in world.replies(pull)[-1]
    assert runner.lease() is None
    pull.comment("maintainer", "/ci probe")
    runner.answer("not_reproduced")
    assert world.verdict(pull) == "legit tentative"
    assert len(world.rows(Probe)) == 3


def test_the_command_says_what_is_missing(world, repo):
    pull = repo.open_pull()
    pull.start_run("cuda", "cpu").fail("cuda", CUSPARSE).fail("cpu", COMPILE_ERROR)
    world.settle()
    for job, words in [("", "has no GPU runner"), ("docs", "No job called `docs`"), ("cpu", "No GPU probe can test")]:
        pull.comment("maintainer", f"/ci probe {job}")
        assert words in world.replies(pull)[-1]


@pytest.mark.parametrize(
    ("author", "offer", "matrix"),
    [
        ("maintainer", {}, "/work/solver/data/west0479.mtx.gz"),
        ("contributor", {}, None),
        ("maintainer", {"replay_repositories": ()}, None),
        ("maintainer", {"reads_matrices": False}, None),
    ],
)
def test_the_tests_matrix_is_sent_only_where_its_code_could_be(runner, propose, author, offer, matrix):
    runner.capabilities = replace(runner.capabilities, **{"reads_matrices": True} | offer)
    runner.register()
    pull, _ = propose(f"Reading /work/solver/data/west0479.mtx.gz.\n{STATUS}", author=author)
    params = runner.answer("not_reproduced")["params"]
    assert (params.get("matrix"), params.get("head")) == (matrix, matrix and pull.sha)


def test_the_probe_runs_without_the_matrix_once_its_approval_is_withdrawn(world, repo, runner):
    runner.capabilities = replace(runner.capabilities, reads_matrices=True)
    runner.register()
    pull = repo.open_pull().review("maintainer")
    pull.start_run("cuda").fail("cuda", f"Reading a.npz\n{STATUS}")
    world.settle()
    assert [probe.params["matrix"] for probe in world.rows(Probe)] == ["a.npz"]
    pull.review("maintainer", "CHANGES_REQUESTED")
    assert runner.lease() is None
    assert list(runner.answer("not_reproduced")["params"]) == ["ops"]


@pytest.mark.parametrize(
    ("call", "probe"),
    [("cupyx.scipy.sparse.csr_matrix(a) @ x", "sparse-kernels"), ("cupy.dot(a, x)", None), ("sparse.eye(4) @ x", None)],
)
def test_a_wrong_sparse_result_is_probed_when_pytest_shows_the_call_above_the_error(runner, propose, call, probe):
    propose(
        f"""\
=================================== FAILURES ===================================
_________________________________ test_product _________________________________

    def test_product():
        product = {call}
>       np.testing.assert_allclose(product, expected)
E       AssertionError:
E       Not equal to tolerance rtol=1e-07, atol=0

tests/test_ops.py:12: AssertionError
=========================== short test summary info ============================
FAILED tests/test_ops.py::test_product - AssertionError:
""",
        "gpu-01",
    )
    # Not `health`, which would come first: words near an error are too little to let a sick machine excuse it.
    assert ((lease := runner.lease()) and lease["request"]["probe"]) == probe
