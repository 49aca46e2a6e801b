"""A script without `set -e` runs one failing command after another, and nothing in the log says where each begins."""

from itertools import permutations

import pytest

from app.builds.same_failure import Symptom, is_covered

SESSION = "=========== test session starts ===========\ncollected 2 items\n\n"
OUTPUTS = {
    "lint": "src/cart.py:4:1: F401 'os' imported but unused",
    "script": """Traceback (most recent call last):
  File "ci/smoke.py", line 7, in <module>
    main()
  File "ci/smoke.py", line 3, in main
    open_cart()
KeyError: 'cart'""",
    "crash": """Fatal Python error: Segmentation fault

Current thread 0x00007f5d8c68eb80 (most recent call first):
  File "src/native.py", line 6 in total
  File "ci/bench.py", line 7 in <module>
ci/run.sh: line 3:  1452 Segmentation fault      python -X faulthandler ci/bench.py""",
    "crash at exit": f"""{SESSION}tests/test_io.py ..    [100%]

=========== 2 passed in 0.02s ===========
ci/run.sh: line 5:  1461 Segmentation fault      pytest tests/test_io.py""",
    "uv": """error: No solution found when resolving dependencies
  cause: Because there is no version of plotlane==0.9.3 and you require plotlane==0.9.3, we can conclude that your \
requirements are unsatisfiable.""",
    "conda": """PackagesNotFoundInChannelsError: The following packages are not available from current channels:

  - gridkit==2.1

Current channels:""",
    "cmake": """CMake Error at CMakeLists.txt:3 (add_subdirectory):
  add_subdirectory given source "extern/bitpack" which is not an existing
  directory.


-- Configuring incomplete, errors occurred!""",
    "link": "ld.lld: error: duplicate symbol: verbosity\nninja: build stopped: subcommand failed.",
    "make": "Makefile:25: *** missing separator.  Stop.",
    "pytest": f"""{SESSION}tests/test_cart.py .F    [100%]

=========== short test summary info ===========
FAILED tests/test_cart.py::test_total - KeyError: 'price'
=========== 1 failed, 1 passed in 0.02s ===========""",
}


def ctest(ending, reason, printed=""):
    return f"""Test project /src/build
    Start 1: inches
1/1 Test #1: inches ...........................{ending}  0.01 sec
{printed}
0% tests passed, 1 tests failed out of 1

The following tests FAILED:
\t  1 - inches ({reason})"""


def doctest(error):
    heading = f"{'=' * 79}\nargs_test.cpp:22:\nTEST CASE:  Parsing\n"
    return f"{heading}\nargs_test.cpp:22: ERROR: test case THREW exception: {error}\n"


def meson(signal):
    return f"1/1 xmltest FAIL           0.02s   killed by signal {signal}\n>>> /src/build/xmltest\n\nOk:    0"


THROWN = "terminate called after throwing an instance of 'std::range_error'\n  what():  no free slot\n"
MAMBA = """error    libmamba Could not solve for environment specs
    The following package could not be installed
    └─ meshkit ==1.4.0 * does not exist (perhaps a typo or a missing channel).
critical libmamba Could not solve for environment specs"""
IN_A_TEST = """==== FAILURES ====
____ test_total ____
test_cart.py:5: in test_total
    total()
E   KeyError: 'cart'
==== 1 failed in 1.00s ===="""
OVERFLOW = "test tests::empty ... ok\ntest tests::deep ... \nthread 'tests::deep' (7559) has overflowed its stack"
# One test or one tool that fails in two ways, and failures that could pass for each other's echo.
TWINS = {
    "pytest": (OUTPUTS["pytest"], OUTPUTS["pytest"].replace("KeyError: 'price'", "TypeError: not a cart")),
    "ctest": (
        ctest("Subprocess aborted***Exception:", "Subprocess aborted", THROWN),
        ctest("***Exception: SegFault", "SEGFAULT"),
    ),
    "doctest": (doctest("no free slot"), doctest("the queue is closed")),
    "meson": (meson("11 SIGSEGV"), meson("8 SIGFPE")),
    "symbols": ("ld.lld: error: duplicate symbol: page_size()", OUTPUTS["link"]),
    "targets": ("make: *** No rule to make target 'a.inc', needed by 'all'.  Stop.", OUTPUTS["make"]),
    "exception, signal": (OUTPUTS["script"], "ci/run.sh: line 9:  1470 Segmentation fault      ./bench"),
    "script, test": (OUTPUTS["script"], IN_A_TEST),
    "build, run": (OUTPUTS["lint"], OVERFLOW),
    "run, build": (OVERFLOW, f"test ok ... ok\n{OUTPUTS['link']}"),
    "panic, tests": ("thread 'main' panicked at src/main.rs:4:5:\nthe queue is closed\n", OUTPUTS["pytest"]),
}


def is_explained_by(classify, log, evidence):
    seen = [Symptom.of(finding) for finding in classify(evidence).findings]
    return all(is_covered(Symptom.of(finding), seen) for finding in classify(log).findings)


@pytest.mark.parametrize(
    "pair",
    [*permutations(OUTPUTS.values(), 2), *TWINS.values()],
    ids=[*map(", ".join, permutations(OUTPUTS, 2)), *TWINS],
)
def test_neither_of_two_failures_explains_the_step(classify, pair):
    assert not any(is_explained_by(classify, "\n".join(pair), one) for one in pair)


@pytest.mark.parametrize("name", OUTPUTS)
def test_one_failure_is_one_finding(classify, name):
    assert len(classify(OUTPUTS[name]).findings) == 1


def test_an_error_that_the_passing_run_has_too_is_no_second_failure(classify):
    log = f"{OUTPUTS['uv']}\n{OUTPUTS['pytest']}"
    assert [finding.test for finding in classify(log, passing=OUTPUTS["uv"]).findings] == [
        "tests/test_cart.py::test_total"
    ]


@pytest.mark.parametrize(
    ("output", "word", "other"),
    [
        (OUTPUTS["uv"], "plotlane", "gridkit"),
        (OUTPUTS["conda"], "gridkit", "plotlane"),
        (MAMBA, "meshkit", "plotlane"),
        ("  ╰─▶ Cannot solve the request because of: No candidates were found for gridkit ==1.4.0.", "gridkit", "mesh"),
        ("FAIL Required test coverage of 90% not reached. Total coverage: 87.20%", "87.20", "71.05"),
    ],
)
def test_a_solver_or_a_coverage_floor_fails_the_same_way_only_for_the_same_reason(classify, output, word, other):
    assert is_explained_by(classify, output, output)
    assert not is_explained_by(classify, output.replace(word, other), output)


def test_failed_steps_that_begin_alike_are_told_apart(classify):
    steps = (
        f"##[group]Run set -e\n##[endgroup]\n{OUTPUTS[name]}\n##[error]Process completed with exit code 1.\n"
        for name in ("lint", "make")
    )
    assert len({finding.step for finding in classify("".join(steps)).findings}) == 2
