"""A failing test's own matrix: finding it, reading it, and SciPy's answers for it. No GPU is involved."""

import gzip
import subprocess

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from gpu_probes import git
from gpu_probes.experiment import CannotTellError, Experiment
from gpu_probes.models import Environment, InvalidValueError, ProbeRequest
from gpu_probes.policy import Policy
from gpu_probes.probes import sparse_kernels
from gpu_probes.sparse import matrix_file
from gpu_probes.sparse.cases import cases_of
from gpu_probes.sparse.kernels import BY_API
from gpu_probes.sparse.matrix_file import MatrixError, read_matrix
from gpu_probes.sparse.suite import Tally
from tests.gpu_probes.matrices import AWKWARD
from tests.gpu_probes.repositories import POLICY

BANNER = b"%%MatrixMarket matrix coordinate real general\n"
MARKET = BANNER + b"% caf\xc3\xa9\n2 3 3\n1 1 4\n1 3 -2\n2 2 1\n"
SCALED = [[1, 0, -0.5], [0, 0.25, 0]]


def read(folder, content, name="a.mtx"):
    (folder / name).write_bytes(content)
    return read_matrix(folder / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.mtx", MARKET),
        ("a.mtx.gz", gzip.compress(MARKET, mtime=0)),
        ("a.mtx", b"\xef\xbb\xbf" + MARKET.replace(b"\n", b"\r\n")),
        ("a.mtx", b"\n" + MARKET.replace(b"\xc3\xa9", b"\xe9").strip()),
        ("a.mtx", b"%%MatrixMarket matrix array integer general\n2 3\n4\n0\n0\n1\n-2\n0\n"),
    ],
)
def test_a_matrix_market_file_as_people_save_it(tmp_path, name, content):
    source, oddities = read(tmp_path, content, name)
    assert (source.matrix.toarray().tolist(), oddities) == (SCALED, [])


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_each_of_scipys_layouts(tmp_path, layout):
    sparse.save_npz(tmp_path / "a.npz", sparse.csr_matrix(np.array(SCALED) * 4).asformat(layout))
    source, oddities = read_matrix(tmp_path / "a.npz")
    assert (source.matrix.toarray().tolist(), oddities) == (SCALED, [])


def test_unsorted_and_duplicate_entries_are_named_and_put_right(tmp_path):
    sparse.save_npz(tmp_path / "a.npz", sparse.csr_array(([-2, 3, 1, 1], [2, 0, 0, 1], [0, 3, 4])))
    source, oddities = read_matrix(tmp_path / "a.npz")
    assert (source.matrix.indices.tolist(), source.matrix.toarray().tolist()) == ([0, 2, 1], SCALED)
    assert oddities == ["unsorted indices", "duplicate entries"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mtx", b"", "Missing banner"),
        ("a.mtx", b"version https://git-lfs.github.com/spec/v1\n", "Missing banner"),
        ("a.mtx", MARKET[:-6], "Truncated"),
        ("a.mtx", BANNER + b"2 2 1\n3 1 1\n", "out of bounds"),
        ("a.mtx", BANNER + b"2 2 1\n1 1 nan\n", "not finite"),
        ("a.mtx", BANNER + b"2 2 0\n", "values are zero"),
        ("a.mtx", BANNER + b"2 99999999999 1\n1 1 1\n", "more than 250,000 rows"),
        ("a.mtx", BANNER + b"2 2 99999999999\n1 1 1\n", "2,000,000 entries"),
        ("a.mtx.gz", gzip.compress(b" " * 10_001, mtime=0), "unpacked"),
        ("a.mtx.gz", MARKET, "Not a gzipped file"),
        ("a.npz", MARKET, "not a zip file"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(matrix_file, "MAX_BYTES", 10_000)
    with pytest.raises(MatrixError, match=cause):
        read(tmp_path, content, name)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"indices": [7]}, "must be < 2"),
        ({"indptr": [0, 5, 1]}, "non-decreasing"),
        ({"data": np.array([{}])}, "allow_pickle"),
        ({"data": np.zeros(2000)}, "unpacked"),
    ],
)
def test_arrays_that_would_harm_the_runner_are_refused(tmp_path, monkeypatch, arrays, cause):
    monkeypatch.setattr(matrix_file, "MAX_BYTES", 10_000)
    good = {"format": b"csr", "shape": [2, 2], "data": [1.0], "indices": [0], "indptr": [0, 1, 1]}
    np.savez_compressed(tmp_path / "a.npz", **good | arrays)
    with pytest.raises(MatrixError, match=cause):
        read_matrix(tmp_path / "a.npz")


@pytest.mark.parametrize("name", AWKWARD)
def test_each_reference_survives_rounding_and_rejects_an_error(tmp_path, name):
    scipy.io.mmwrite(tmp_path / "a.mtx", AWKWARD[name])
    source, _ = read_matrix(tmp_path / "a.mtx")
    case = next(cases_of(source, ["csr"], ["int32"]))
    for api, kernel in BY_API.items():
        for expected in kernel.trial(case).expected:
            rounded = expected.values.astype(np.complex64)
            assert (expected.fault(rounded), bool(expected.fault(rounded + np.float32(100)))) == (None, True), api


@pytest.mark.parametrize(
    ("logged", "meant"),
    [
        ("/home/runner/work/solver/solver/tests/small/a.mtx", "tests/small/a.mtx"),
        ("../large/a.mtx", "tests/large/a.mtx"),
        ("float32-west-1.mtx", "data/west-1.mtx"),
        ("a.mtx", "several files"),
        ("data.mtx", "no file"),
    ],
)
def test_which_file_a_log_means(logged, meant):
    paths = ["tests/small/a.mtx", "tests/large/a.mtx", "data/west-1.mtx", ""]
    if meant in paths:
        assert git.path_meant(logged, paths) == meant
    else:
        with pytest.raises(CannotTellError, match=meant):
            git.path_meant(logged, paths)


@pytest.fixture
def commit(tmp_path):
    """Its server leaves a file's content out until that is asked for, as GitHub's does."""
    folder, outside = tmp_path / "solver", tmp_path / "outside.mtx"
    (folder / "data").mkdir(parents=True)
    for path in (folder / "data/a.mtx", outside):
        path.write_bytes(MARKET)
    (folder / "link.mtx").symlink_to(outside)
    script = "git init -q; git config uploadpack.allowFilter true; git add .; git -c user.name=t -c user.email=t@t "
    head = subprocess.check_output(["sh", "-ec", script + "commit -qm a; git rev-parse HEAD"], cwd=folder, text=True)
    return {"repository": "acme/solver", "clone_url": folder.as_uri(), "head": head.strip()}


def summary(policy=POLICY, **params):
    experiment = Experiment(ProbeRequest("sparse-kernels", params), policy, Environment())
    own = sparse_kernels.own_matrix(experiment)
    return sparse_kernels.conclude(experiment, [Tally("a", passed=1, sources={own.source})], own).summary


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        ("/work/data/a.mtx", "they include the test's `a.mtx`"),
        ("b.mtx", "`b.mtx` is not among them: `the commit has no file of that name`"),
        ("link.mtx", "`link.mtx` is not among them: `Line 1: Not a Matrix Market file"),
    ],
)
def test_a_matrix_from_a_commit(commit, matrix, words):
    assert words in summary(matrix=matrix, **commit)


def test_a_repository_must_be_allowed_and_a_file_that_was_given_must_be_there(commit, tmp_path):
    with pytest.raises(CannotTellError, match="does not allow"):
        summary(Policy(), matrix="a.mtx", **commit)
    with pytest.raises(CannotTellError, match="cannot be used: `No such file"):
        summary(matrix=str(tmp_path / "a.mtx"))
    with pytest.raises(InvalidValueError, match="needs all of"):
        summary(matrix="a.mtx", repository="acme/solver")
    with pytest.raises(InvalidValueError, match="does not end in /acme/solver"):
        summary(matrix="a.mtx", **commit | {"clone_url": "https://example.com/acme/other.git"})
