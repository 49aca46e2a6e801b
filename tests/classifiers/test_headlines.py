"""What a finding tells people: its headline, its next step, and the command that runs its test."""

import pytest

from tests.logs import COMPILE_ERROR, CONDA, failing_test

GTEST = "[ RUN      ] Cart.Rate\ncart.cpp:7: Failure\nFailed\n[  FAILED  ] Cart.Rate (0 ms)\n"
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


@pytest.mark.parametrize(
    ("log", "command"),
    [
        (f"##[group]Run ./configure && build/cart\n##[endgroup]\n{GTEST}", "build/cart --gtest_filter=Cart.Rate"),
        (f"+ ./ci/build.sh\n+ ./cart --gtest_color=no\n{GTEST}", "./cart --gtest_filter=Cart.Rate"),
        ("+ ./cart\n[ RUN      ] Cart.Rate\nSegmentation fault (core dumped)", "./cart --gtest_filter=Cart.Rate"),
        (f"./cart\n./tax\n{GTEST}", "./TEST_BINARY --gtest_filter=Cart.Rate"),
        (
            f"+ ctest --test-dir out\n1/1 Test #1: cart ....***Failed    0.00 sec\n{GTEST}0% tests passed",
            "GTEST_FILTER=Cart.Rate ctest --test-dir out --output-on-failure -R '^cart$'",
        ),
        ("FAIL: LLVM :: a/b.ll (1 of 2)", r"lit --filter '^LLVM :: a/b\.ll$' ."),
        ("  ✘ [fail]: cart \u203a low rate Error thrown in test", "npx ava '--match=low rate'"),
        ("[info] - adds tax *** FAILED ***", """sbt 'testOnly * -- -z "adds tax"'"""),
        ('[info] - a"; eval b *** FAILED ***', None),
        ("Cart.swift:4: error: CartTests.testRate : XCTAssertTrue failed", "swift test --filter CartTests/testRate"),
        ("lein test :only cart-test/rate\n\nFAIL in (rate) (cart_test.clj:7)", "lein test :only cart-test/rate"),
        (
            "── Failure ('test-cart.R:3:3'): rate ──\n3 not equal to 4",
            """Rscript -e 'devtools::test(filter = "^cart$")'""",
        ),
    ],
)
def test_the_command_runs_the_test_alone_with_the_program_that_the_log_names(classify, log, command):
    (finding,) = [finding for finding in classify(log).findings if finding.test]
    assert finding.test_command == command
