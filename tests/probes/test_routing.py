"""Which question a failure asks, and which runner may answer it."""

import pytest

from app.builds.options import OptionsError, read_options
from app.builds.repositories import find_project
from app.probes.needs import Need
from app.probes.planning import MAX_PROBES_PER_COMMIT
from app.probes.queries import visible_runners
from app.probes.questions import ptx_question, symbol_question
from app.probes.tables import Probe
from classifiers.diagnosis import diagnose
from gpu_probes.models import Environment, Gpu
from tests.logs import CUSPARSE

PTXAS = "ptxas {}, line 9; error   : Feature 'WMMA with floating point types' requires .target sm_70 or higher"
STATUS = "error: CUSPARSE_STATUS_EXECUTION_FAILED in spmv"


def finding_in(log):
    return diagnose([log.encode()]).findings[0]


def undefined(symbol, cuda=None):
    stated = f"Cuda compilation tools, release {cuda}, V{cuda}.1\n" if cuda else ""
    return f'{stated}src/a.cu(5): error: identifier "{symbol}" is undefined\n'


@pytest.mark.parametrize(
    ("symbol", "job_cuda", "runner_cuda", "kind"),
    [
        ("cusparseScsrmm2", None, "13.0", "probe_confirmed"),
        ("cusparseScsrgemm2", "11.8", "13.0", "probe_no_runner"),
        ("cusparseMisspelt", None, "13.0", "probe_measured"),
    ],
)
def test_an_absent_symbol_counts_only_where_it_speaks_for_the_job(
    world, repo, make_runner, propose, symbol, job_cuda, runner_cuda, kind
):
    runner = make_runner(repo, cuda=runner_cuda)
    pull, _ = propose(undefined(symbol, job_cuda))
    if lease := runner.lease():
        runner.deliver(lease)
    assert world.verdict(pull) == ("legit confirmed" if kind == "probe_confirmed" else "legit tentative")
    assert ("CUDA version is unknown" in world.evidence(pull)[kind]) == (job_cuda is None)


@pytest.mark.parametrize(
    ("symbol", "job_cuda", "runner_cuda", "may_answer"),
    [
        ("cusparseScsrmm2", "12.4", "13.0", True),
        ("cusparseScsrmm2", "11.0", "13.0", True),
        # The job's release still has it.
        ("cusparseScsrmm2", "10.2", "13.0", False),
        # The runner's still has it.
        ("cusparseScsrgemm2", "12.4", "11.8", False),
        # The table knows no removal, so only the job's own release can say.
        ("cusparseMisspelt", "12.4", "13.0", False),
        ("cusparseMisspelt", "12.4", "12.4", True),
    ],
)
def test_which_releases_may_answer_for_a_symbol(symbol, job_cuda, runner_cuda, may_answer):
    question = symbol_question(finding_in(undefined(symbol)), Need(cuda=job_cuda))
    assert question.need.is_met_by(Environment(cuda=runner_cuda)) == may_answer


def test_a_runner_that_changed_since_it_registered_confirms_nothing(world, runner, propose):
    pull, _ = propose(CUSPARSE)
    runner.answer(environment=Environment(cuda="10.2"))
    assert world.verdict(pull) == "legit tentative"
    assert "no longer has the CUDA release" in world.evidence(pull)["probe_inconclusive"]


@pytest.mark.parametrize(
    ("log", "target"),
    [
        (PTXAS.format("/tmp/tmpxft_00_k.compute_61.ptx"), "sm_61"),
        ("nvcc -gencode arch=compute_60,code=sm_60 -arch=sm_80 k.cu\n" + PTXAS.format("k.ptx"), "sm_60"),
        ("nvcc -gencode code=sm_60 -gencode code=sm_61 k.cu\n" + PTXAS.format("k.ptx"), None),
    ],
)
def test_the_jobs_target_is_asked_for_where_the_log_shows_it(log, target):
    params = ptx_question(finding_in(log)).request.params
    assert (params["feature"], params.get("target")) == ("wmma", target)


def test_the_log_comes_before_the_options_and_a_jobs_options_before_the_default(world, repo, runner, propose):
    repo.configure('[probes]\ncuda = "12.4"\n[probes.jobs."new*"]\ncuda = "13.0"\ngpu = "h100"')
    by_default, _ = propose(STATUS)
    by_job, _ = propose(STATUS, job="newest")
    by_log, _ = propose(f"GPU 0: Tesla T4 (UUID: GPU-1)\n{STATUS}", job="newest")
    standings = [world.verdict(pull).split()[1] for pull in (by_default, by_job, by_log)]
    assert standings == ["tentative", "checking", "tentative"]


@pytest.mark.parametrize(("wanted", "is_met"), [("A10", False), ("A100", True), ("NVIDIA A100-SXM4-40GB", False)])
def test_a_gpu_is_matched_by_whole_words(wanted, is_met):
    assert Need(gpu=wanted).is_met_by(Environment((Gpu("NVIDIA A100-SXM4-80GB", "8.0", 1),))) == is_met


def test_equal_questions_share_one_probe(world, runner, propose):
    pulls = [propose(undefined("cusparseScsrmm2", cuda))[0] for cuda in ("12.4", "12.6")]
    runner.answer()
    pulls.append(propose(CUSPARSE)[0])
    assert [world.verdict(pull) for pull in pulls] == ["legit confirmed"] * 3
    assert len(world.rows(Probe)) == 1


def test_a_log_cannot_ask_for_probes_without_end(world, runner, propose):
    pull, _ = propose("".join(undefined(f"cusparseNumber{number}") for number in range(MAX_PROBES_PER_COMMIT + 5)))
    assert "probe_too_many" in world.evidence(pull)
    assert len(world.rows(Probe)) == MAX_PROBES_PER_COMMIT


def test_a_repository_does_not_see_which_others_a_runner_serves(world, repo, make_runner):
    make_runner(repo, world.repository("example/secret", private=True))
    project = find_project(world.services, repo.state.full_name)
    with project.read() as session:
        (view,) = visible_runners(project, session)
    assert view.is_online
    assert "replay" in view.probes
    assert "secret" not in repr(view)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ('command = "pytest"', "expected {test}"),
        ("command = ['sh', '-c', 'pytest {test}']", "an argument of its own"),
        ('command = "pytest {test}"\nruns = 3', "runs"),
        ('command = "pytest {test}"\nfailure_codes = [127]', "failure_codes"),
    ],
)
def test_bad_replay_options_are_named(options, words):
    with pytest.raises(OptionsError) as error:
        read_options(f"[probes.replay]\n{options}".encode())
    assert words in str(error.value)
