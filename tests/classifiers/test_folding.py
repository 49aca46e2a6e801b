"""One fault is one finding, and a second fault is a second."""

import pytest


def section(test, error, place="test_cart.py:5", statement="check()"):
    return f"____ {test} ____\n{place}: in run\n    {statement}\nE   {error}\n"


def pytest_run(*sections, before_summary=""):
    return f"==== FAILURES ====\n{''.join(sections)}{before_summary}==== {len(sections)} failed in 1.00s ====\n"


FAILED = section("test_total", "assert 3 == 4")
ASSERTED = "RuntimeError: CUDA error: device-side assert triggered"


def test_a_broken_fixture_is_one_finding_with_the_tests_that_it_took_down(classify):
    (finding,) = classify(pytest_run(*(section(f"test_{n}", "KeyError: 'db'") for n in range(30)))).findings
    assert (finding.test, len(finding.tests), finding.occurrences) == ("test_0", 30, 30)


def test_the_order_of_folded_tests_is_no_part_of_the_signature(classify):
    sections = [section(f"test_{n}", "KeyError: 'db'") for n in range(3)]
    one, other = (classify(pytest_run(*order)).findings[0] for order in (sections, sections[::-1]))
    assert one.signature == other.signature


def test_a_poisoned_cuda_context_takes_later_tests_down_but_not_one_with_its_own_error(classify):
    later = [section(f"test_{n}", ASSERTED, f"test_{n}.py:3") for n in range(5)]
    blas = section("test_dot", "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED", "test_dot.py:3")
    findings = classify(pytest_run(section("test_index", ASSERTED), *later, blas, FAILED)).findings
    assert [(finding.test, len(finding.tests)) for finding in findings] == [("test_index", 7), ("test_total", 1)]


def test_a_dead_worker_is_its_crash(classify):
    (finding,) = classify("""
        [gw0] [ 36%] PASSED test_cart.py::test_rate Fatal Python error: Segmentation fault

        Current thread 0x00007f3bf7dcdb80 (most recent call first):
          File "cart.py", line 9 in total
          File "test_cart.py", line 4 in test_total
        [gw1] node down: Not properly terminated
        [gw1] [ 50%] FAILED test_cart.py::test_total
        ==== FAILURES ====
        ____ test_cart.py ____
        worker 'gw1' crashed while running 'test_cart.py::test_total'
        ==== 1 failed, 1 passed in 3.28s ====
        """).findings
    assert (finding.line, finding.test, finding.path) == (1, "test_cart.py::test_total", "cart.py")


@pytest.mark.parametrize(
    "second",
    [
        "Segmentation fault (core dumped)",
        "error: ABI is incompatible",
        "FAIL Required test coverage of 90% not reached. Total coverage: 87.20%",
        "+ ./check-schema.sh\nERROR: request schema changed",
    ],
)
def test_a_failure_after_the_summary_is_a_finding_of_its_own(classify, second):
    alone, both = (classify(pytest_run(FAILED) + ending).findings for ending in ("", second))
    assert [finding.text for finding in both[1:]] == second.split("\n")[-1:]
    assert both[0].signature == alone[0].signature


def test_dockers_repeat_of_the_summary_does_not_hide_a_crash_after_it(classify):
    lines = (pytest_run(FAILED) + "bash: line 1: 221 Aborted                 pytest").split("\n")
    log = [
        *(f"#9 3.416 {line}" for line in lines),
        "------",
        " > [5/5] RUN pytest:",
        *(f"3.416 {x}" for x in lines[-2:]),
    ]
    assert [finding.line for finding in classify("\n".join(log)).findings] == [5, len(lines)]


def test_a_script_that_died_before_the_tests_is_a_finding_and_a_logged_exception_is_none(classify):
    traceback = 'Traceback (most recent call last):\n  File "smoke.py", line 2, in {}\n    go()\nKeyError: 1\n'
    logs = (traceback.format(function) + pytest_run(FAILED) for function in ("<module>", "test_rate"))
    assert [len(classify(log).findings) for log in logs] == [2, 1]


def test_a_coverage_floor_above_the_only_mention_of_the_tests_is_a_finding(classify):
    findings = classify("""
        FAIL Required test coverage of 90% not reached. Total coverage: 87.20%
        ==== short test summary info ====
        FAILED test_cart.py::test_total - assert 3 == 4
        ==== 1 failed in 0.11s ====
        """).findings
    assert [finding.kind for finding in findings] == ["test", "lint"]


@pytest.mark.parametrize("ending", ["make: *** [test] Error 1", "ERROR: tests failed", "+ rm x\nrm: cannot remove 'x'"])
def test_what_only_passes_a_failure_on_is_none(classify, ending):
    assert len(classify(pytest_run(FAILED) + ending).findings) == 1


def test_two_equal_assertions_in_one_test_differ_by_their_statement(classify):
    logs = (
        pytest_run(section("test_total", "assert False", statement=check)) for check in ("assert a()", "assert b()")
    )
    assert len({classify(log).findings[0].signature for log in logs}) == 2


def test_a_rank_that_lost_its_peer_follows_from_the_rank_that_died(classify):
    rank = '[rank{0}]: Traceback (most recent call last):\n[rank{0}]:   File "t.py", line {0}, in go\n[rank{0}]: {1}\n'
    log = rank.format(1, "RuntimeError: Connection closed by peer [10.0.0.2]:7") + rank.format(2, "KeyError: 'lr'")
    assert [finding.error_type for finding in classify(log).findings] == ["KeyError"]


def test_the_symbols_that_one_link_lacks_are_one_finding_that_names_them_all(classify):
    line = "a.cpp:(.text+0xb): undefined reference to `{}'\n"
    (two,), (three,) = (classify("".join(map(line.format, symbols))).findings for symbols in ("fg", "fgh"))
    assert two.signature != three.signature


def test_pytests_subtests_are_read_and_folded(classify):
    subtests = [section(f"Cart.test_sizes (size={n})", "KeyError: 1") for n in (1, 8)]
    summary = "".join(f"SUBFAILED(size={n}) test_cart.py::Cart::test_sizes - KeyError: 1\n" for n in (1, 8))
    (finding,) = classify(
        pytest_run(*subtests, before_summary=f"==== short test summary info ====\n{summary}")
    ).findings
    assert (finding.test, finding.error_type) == ("test_cart.py::Cart::test_sizes", "KeyError")


def test_a_teardown_that_fails_too_is_another_finding(classify):
    teardown = section("ERROR at teardown of test_total", "KeyError: 'db'", "conftest.py:9")
    assert len(classify(f"==== ERRORS ====\n{teardown}{pytest_run(FAILED)}").findings) == 2


def test_what_a_tests_child_died_of_is_in_the_signature(classify):
    child = '---- Captured stderr call ----\nTraceback (most recent call last):\n  File "cli.py", line 1, in go\n{}\n'
    failed = section("test_cli", "assert 1 == 0\nE    +  where 1 = result.returncode")
    logs = (pytest_run(failed + child.format(error)) for error in ("KeyError: 'lr'", "ZeroDivisionError: by zero"))
    assert len({classify(log).findings[0].signature for log in logs}) == 2


def test_how_far_two_arrays_are_apart_is_among_the_values(classify):
    error = "AssertionError:\nE   Not equal to tolerance\nE\nE   Max absolute difference among violations: 0.25"
    assert classify(pytest_run(section("test_total", error))).findings[0].values == ("0.25",)


def test_equal_errors_in_one_file_are_counted(classify):
    error = 'cart.py:{}: error: Name "rate" is not defined  [name-defined]\n'
    (one,), (three,) = (classify("".join(map(error.format, lines))).findings for lines in ([3], [3, 8, 9]))
    assert (one.signature, one.occurrences, three.occurrences) == (three.signature, 1, 3)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("/home/runner/work/shop/shop/src/a.c", "D:\\a\\shop\\shop\\src\\a.c", True),
        ("/builds/group/shop/src/a.c", "../src/a.c", True),
        ("/scratch/job-17/shop/src/a.c", "/scratch/job-18/shop/src/a.c", True),
        ("packages/api/src/a.c", "packages/web/src/a.c", False),
        ("/srv/packages/api/src/a.c", "/srv/packages/web/src/a.c", False),
    ],
)
def test_a_file_is_named_by_its_path_in_the_repository(classify, one, other, is_same):
    signatures = {classify(f"{path}:3:1: error: unknown type name 'x'").findings[0].signature for path in (one, other)}
    assert (len(signatures) == 1) is is_same


RETRIED = {
    "pytest": "test_cart.py::test_rate RERUN\ntest_cart.py::test_rate PASSED\nFAILED test_cart.py::total - KeyError: 1",
    "PyTorch": """
        ==== FAILURES ====
        ____ T.test_rate ____
        E   KeyError: 1
        ==== short test summary info ====
        FAILED [0.1000s] test_cart.py::T::test_rate - KeyError: 1
        ==== 1 failed in 1.00s ====
        Test succeeded in new process, continuing with the rest of the tests
        ==== FAILURES ====
        ____ T.test_total ____
        E   assert 3 == 4
        ==== short test summary info ====
        FAILED [0.1000s] test_cart.py::T::test_total - assert 3 == 4
        ==== 1 failed in 1.00s ====
        Got exit code 1
        FAILED CONSISTENTLY: test/test_cart.py::T::test_total
        The following tests failed and then succeeded when run in a new process['test/test_cart.py::T::test_rate']
        The following tests failed consistently: ['test/test_cart.py::T::test_total']
        test_cart 1/1 failed!
        """,
    "nextest": """
          TRY 1 FAIL [   0.261s] (─────) shop rate
            thread 'rate' (18466) panicked at src/lib.rs:5:9:
            no reply
          TRY 2 PASS [   0.010s] (1/2) shop rate
                FAIL [   0.015s] (2/2) shop total
        """,
    "gotestsum": """
        === FAIL: . TestRate (0.00s)
            cart_test.go:11: no reply
        === FAIL: . TestTotal (0.00s)
            cart_test.go:14: got 3
        === FAIL: . TestTotal (re-run 1) (0.00s)
            cart_test.go:14: got 3
        DONE 2 runs, 4 tests, 3 failures in 1.285s
        """,
    "Bazel": f"""
        ==================== Test output for //:rate:
        ERROR: no reply
        {"=" * 80}
        //:rate          FLAKY, failed in 1 out of 2 in 0.2s
        //:total         FAILED in 0.1s
        """,
    "GoogleTest under CTest": """
        1/2 Test #1: rate ....***Failed    0.01 sec
        [ RUN      ] Cart.Rate
        cart.cc:3: Failure
        no reply
        [  FAILED  ] Cart.Rate (0 ms)
            Test #1: rate ....   Passed    0.01 sec
        2/2 Test #2: total ....***Failed    0.01 sec
        The following tests FAILED:
              2 - total (Failed)
        """,
    "Maven": """
        [ERROR] shop.CartTest.rate -- Time elapsed: 0.1 s <<< ERROR!
        java.lang.IllegalStateException: no reply
        [ERROR] shop.CartTest.total -- Time elapsed: 0.1 s <<< FAILURE!
        java.lang.AssertionError: 3 is not 4
        [INFO] Results:
        [WARNING] Flakes:
        [WARNING] shop.CartTest.rate
        [ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0, Flakes: 1
        """,
}


@pytest.mark.parametrize("runner", RETRIED)
def test_what_passed_on_a_retry_is_no_finding(classify, runner):
    diagnosis = classify(RETRIED[runner])
    assert [finding.test.lower()[-5:] for finding in diagnosis.findings] == ["total"]
    assert len(diagnosis.failed_tests) == 1


@pytest.mark.parametrize(
    ("log", "has_stopped"),
    [
        (pytest_run(FAILED), False),
        (pytest_run(FAILED) + "Segmentation fault (core dumped)", False),
        (pytest_run(FAILED, before_summary="!!!!!! stopping after 1 failures !!!!!!\n"), True),
        ("____ ERROR collecting test_cart.py ____\nE   ImportError: no cart\n==== 1 error in 0.1s ====", True),
        ("[==========] Running 9 tests from 1 test suite.\n[ RUN      ] Cart.Total\nSegmentation fault", True),
    ],
)
def test_a_run_that_left_tests_unrun_says_so(classify, log, has_stopped):
    assert (classify(log).stopped_early is not None) is has_stopped
