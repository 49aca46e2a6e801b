"""How measurements become outcomes. No GPU is involved."""

import re
import shutil
import subprocess
import time

import numpy as np
import pytest

from gpu_probes import machine
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.held_memory import Holder, MemoryUse, last_holder
from gpu_probes.models import FEATURES, SPARSE_OPS, Environment, Outcome, ProbeRequest, feature_name
from gpu_probes.nvml import MemoryFaults, process_age
from gpu_probes.policy import Policy
from gpu_probes.probes import cusparse_symbol, health, sparse_kernels
from gpu_probes.ptx_kernels import KERNELS as PTX_KERNELS
from gpu_probes.sparse.cases import SHAPES, Case
from gpu_probes.sparse.kernels import BY_API, KERNELS
from gpu_probes.sparse.suite import Tally
from gpu_probes.sparse.trial import Expected, Trial

CASE = Case("csr", "float32", "int32", (37, 53))


def experiment(probe, **params):
    return Experiment(ProbeRequest(probe, params), Policy(), Environment(cusparse="12.6.3"))


def test_every_op_and_feature_has_a_kernel():
    assert (tuple(KERNELS), set(PTX_KERNELS)) == (SPARSE_OPS, set(FEATURES))


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@pytest.mark.parametrize("name", FEATURES)
def test_ptxas_agrees_with_the_table_of_features(name, tmp_path):
    def errors(target):
        (tmp_path / "k.ptx").write_text(PTX_KERNELS[name].ptx(target))
        return subprocess.run(["ptxas", "-arch=sm_80", "k.ptx"], cwd=tmp_path, capture_output=True, text=True).stderr

    feature = FEATURES[name]
    wordings = re.findall(rf"'(.+)' requires .target sm_{feature.required_target}", errors(feature.older_target))
    assert (set(map(feature_name, wordings)), errors(feature.required_target)) == ({name}, "")


@pytest.mark.parametrize(
    ("second_run", "counts"),
    [([1, 0], (1, 0, 0)), ([1 + 2e-7, 0], (1, 1, 0)), ([1.001, 0], (0, 0, 1)), ([1, 1e-9], (0, 0, 1))]
    + [(wrong, (0, 0, 1)) for wrong in ([np.nan, 0], [np.inf, 0], [1])],
)
def test_rounding_is_told_from_a_wrong_result_in_any_run(second_run, counts):
    tally, right = Tally("cusparseSpMV"), np.array([1.0, 0.0])
    trial = Trial(None, [Expected("values", right, right)])
    tally.record("a case", CASE, trial, [[np.float32(right)], [np.float32(second_run)]])
    assert (tally.passed, tally.noisy, len(tally.failures)) == counts


def test_row_pointers_must_be_exact():
    assert Expected("row pointers", np.array([0, 10**9])).fault(np.array([0, 10**9 + 1])) == "wrong row pointers"


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("api", BY_API)
def test_each_reference_survives_rounding_and_rejects_an_error_of_one_percent(api, shape):
    for expected in BY_API[api].trial(Case("csr", "complex64", "int32", shape)).expected:
        rounded = expected.values.astype(np.complex64)
        assert expected.fault(rounded) is None
        assert expected.fault(rounded * np.float32(1.01) + np.float32(0.01)) is not None


def test_the_inputs_have_empty_rows():
    lengths = np.diff(CASE.matrix().indptr)
    assert (lengths[1], lengths[-1], lengths.max() > 5) == (0, 0, True)


def test_a_kernel_that_never_ran_does_not_count_as_healthy():
    with pytest.raises(CannotTellError, match="accepted no case of `b`"):
        sparse_kernels.conclude(experiment("sparse-kernels"), [Tally("a", passed=9), Tally("b", unsupported=9)])


@pytest.mark.parametrize(
    ("faults", "checks"),
    [
        (MemoryFaults(0, False, False, None), {"G ECC": True, "G rows": True}),
        (MemoryFaults(2, True, False, None), {"G ECC": False, "G rows": False}),
        (MemoryFaults(None, False, True, True), {"G rows": False, "G pages": False}),
        (MemoryFaults(None, None, None, None), {}),
    ],
)
def test_memory_counters(faults, checks):
    assert {check.name: check.ok for check in health.judge_counters("G", faults)} == checks


@pytest.mark.parametrize(
    ("free", "holders", "seconds"),
    [
        (20, [(980, 900)], 900),
        (100, [(900, 900)], None),
        # A job that has only just run out of memory does not hide the leftover.
        (0, [(950, 900), (50, 3)], 900),
        # Nor does a small old process make the job's memory a leftover's.
        (0, [(50, 900), (950, 3)], 3),
        (0, [(500, 900), (500, 60)], 60),
        (0, [(950, 900), (None, 3)], 3),
        # Whatever holds the rest cannot be seen.
        (0, [(50, 900)], None),
    ],
)
def test_for_how_long_a_gpu_has_been_full(free, holders, seconds):
    holder = last_holder(MemoryUse(free, 1000, tuple(Holder(1, *each) for each in holders)), 10)
    assert (holder and holder.seconds) == seconds


def test_the_age_of_a_real_process_and_of_one_that_cannot_be_seen(tmp_path):
    (program := tmp_path / "a) b").symlink_to(shutil.which("sleep"))
    began = time.monotonic()
    with subprocess.Popen([program, "100"]) as sleeper:
        time.sleep(1.05)
        age = process_age(sleeper.pid)
        sleeper.terminate()
    assert 1 <= age <= time.monotonic() - began + 0.02
    assert process_age(sleeper.pid) == 0


@pytest.mark.parametrize(
    ("status", "params", "sick"),
    [(999, {}, True), (100, {"gpus": 2}, True), (100, {}, False), (35, {"gpus": 2}, False)],
)
def test_a_broken_driver_is_sickness_but_a_machine_without_cuda_is_not(monkeypatch, status, params, sick):
    def describe():
        raise machine.DriverError(status, "the cause")

    monkeypatch.setattr(machine, "describe", describe)
    if sick:
        assert health.run(experiment("health", **params)).outcome is Outcome.REPRODUCED
    else:
        with pytest.raises(CannotTellError, match=r"No usable GPU: `the cause`.*pip install"):
            health.run(experiment("health", **params))


@pytest.mark.parametrize(
    ("symbol", "api"),
    [
        ("cusparseScsrmm2", "cusparseSpMM"),
        ("cusparseCsrmvEx_bufferSize", "cusparseSpMV"),
        ("CUSPARSE_MV_ALG_DEFAULT", "cusparseSpMV"),
        ("cusparseXcsrgemm2Nnz", "cusparseSpGEMM"),
        ("cusparseDcsrgeam", "cusparse<t>csrgeam2"),
        ("csrsv2Info_t", "cusparseSpSV"),
        ("cusparseZcsrsm2_solve", "cusparseSpSM"),
        ("cusparseDcsr2csc", "cusparseCsr2cscEx2"),
        ("cusparseSgthr", "cusparseGather"),
        ("cusparseSgthrz", None),
        ("cusparseCreateHybMat", None),
    ],
)
def test_replacements(symbol, api):
    assert cusparse_symbol.replacement(symbol) == api
    assert api is None or api in BY_API


def test_a_name_in_a_comment_or_a_longer_name_is_no_declaration():
    header = '// cusparseA\n/* cusparseB\n*/ DEPRECATED("use cusparseC") int cusparseD2(void);'
    assert [cusparse_symbol.declares(header, f"cusparse{name}") for name in "ABCD"] == [False] * 4
    assert cusparse_symbol.declares(header, "cusparseD2")


def test_only_the_header_of_the_librarys_own_version_counts(tmp_path):
    header, library = tmp_path / "include/cusparse.h", tmp_path / "lib64/libcusparse.so.12"
    header.parent.mkdir()
    header.write_text("#define CUSPARSE_VER_MAJOR 12\n#define CUSPARSE_VER_MINOR 6\n#define CUSPARSE_VER_PATCH 3\n")
    assert [cusparse_symbol.find_header(library, version) for version in ("12.6.3", "12.5.1")] == [header, None]
