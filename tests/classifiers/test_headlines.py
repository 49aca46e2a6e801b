"""What a finding tells people: its headline and its next step."""

import pytest

from tests.logs import COMPILE_ERROR, CONDA, failing_test

UNDEFINED = 'error: identifier "cusparseScsrmm2" is undefined'


@pytest.mark.parametrize(
    ("log", "headline"),
    [
        (COMPILE_ERROR, "`graph.cpp`: `'degree' was not declared in this scope`"),
        (failing_test(), "`test_bandwidth` failed: `assert 31 == 12`"),
        (
            failing_test(message="RuntimeError: CUDA out of memory."),
            "`test_bandwidth` failed: The GPU ran out of memory",
        ),
        (failing_test(message="KeyError: `a`"), "`test_bandwidth` failed: `KeyError: 'a'`"),
        (CONDA, "conda could not download from a channel"),
    ],
    ids=["compiler", "test", "known cause", "backticks", "excuse"],
)
def test_a_headline_names_the_test_or_the_file_and_the_error(classify, log, headline):
    assert classify(log).findings[0].headline == headline


@pytest.mark.parametrize(
    ("place", "hints"),
    [("src/a.cu(5)", []), ("src/a.cpp(5)", ["__CUDACC_VER_MAJOR__"]), ("C:/ci/src/a.cu(5)", ["_MSC_VER"])],
)
def test_a_remedy_says_only_what_fits_the_log(classify, place, hints):
    remedy = classify(f"{place}: {UNDEFINED}").findings[0].remedy
    assert remedy.startswith("CUDA 11.0 removed it; use cusparseSpMM.")
    assert [hint for hint in ("__CUDACC_VER_MAJOR__", "_MSC_VER") if hint in remedy] == hints


def test_a_plain_compile_error_has_no_remedy(classify):
    assert classify(COMPILE_ERROR).findings[0].remedy == ""
