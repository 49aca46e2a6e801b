"""A job is excused only if every failure in it is."""

import pytest

from classifiers.failures import MAX_FINDINGS

CONDA = "CondaHTTPError: HTTP 000 CONNECTION FAILED for url <https://repo.anaconda.com/pkgs/main/a.conda>\n"
CURL = "curl: (22) The requested URL returned error: 503\n"
DISK = "OSError: [Errno 28] No space left on device"
COMPILE = "src/cart.c:3:1: error: unknown type name 'price'\n"
NO_MPI = "ci.sh: line 3: mpicc: command not found\n"
HUB = "requests.exceptions.HTTPError: 503 Server Error: Service Unavailable for url: https://zenodo.org/a.bin\n"
MEANWHILE = "\nDuring handling of the above exception, another exception occurred:\n\n"


def traceback(error, path="run.py"):
    return f'Traceback (most recent call last):\n  File "{path}", line 3, in <module>\n    go()\n{error}'


def step(name, output, failed=True):
    ending = "##[error]Process completed with exit code 1.\n" if failed else ""
    return f"##[group]Run {name}\n{name}\nshell: /usr/bin/bash -e {{0}}\n##[endgroup]\n{output}{ending}"


def pytest_run(*reports, count=None):
    body = "".join(f"_____ test_{n} _____\n{report}\n" for n, report in enumerate(reports))
    return f"===== FAILURES =====\n{body}===== {count or len(reports)} failed in 1.00s =====\n"


BUILDKITE = "~~~ Preparing working directory\n$ git clean -ffxdq\n~~~ Running commands\n"
EXCUSED = {
    "in a Buildkite hook": (
        f"{BUILDKITE}{CURL}🚨 Error: The local pre-command hook exited with status 22\n^^^ +++\n"
        "~~~ Running global pre-exit hook\nerror: nothing to remove\n",
        "flaky",
    ),
    "a download": (step("conda install", CONDA), "flaky"),
    "with no CI around it": (CONDA, "flaky"),
    "with its consequences": (CURL + "error: failed to download the data\nmake: *** [data] Error 22\n", "flaky"),
    "with the script's way out": (CURL + "+ cleanup\n+ exit 22\n", "flaky"),
    "after retries that all failed": (f"{CURL}Retrying\n{CURL}Retrying\n{CURL}", "flaky"),
    "after an error in a step that passed": (step("probe", COMPILE, failed=False) + step("get", CURL), "flaky"),
    "a test on a full disk": (pytest_run(f"E   {DISK}"), "infra"),
    "a build on a full disk": ("a.c:9:1: fatal error: error writing to /tmp/a.s: No space left on device\n", "infra"),
    "before a tolerated command": (CURL + "+ cp core.1 out/\ncp: cannot stat 'core.1'\n+ true\n", "flaky"),
    "after an error that the script expected": (f"{NO_MPI}Continuing without MPI\n{CURL}", "flaky"),
    "an uncaught exception": (traceback(HUB), "flaky"),
    "after a library's own cache miss": (
        traceback("KeyError: 1\n", "/usr/lib/a.py") + MEANWHILE + traceback(HUB),
        "flaky",
    ),
    "with the runner's postscript": (step("get", CURL) + "##[error]Executing the custom container failed.\n", "flaky"),
    "two excuses": (step("get", CURL) + step("save", DISK + "\n"), "infra"),
}
NOT_EXCUSED = {
    "after an error that the script passed over in silence": f"{NO_MPI}Fetching the data\n{CURL}",
    "after a real error and what it skipped": f"ERROR: request schema changed\nSkipping the upload\n{CURL}",
    "after an error in the project, whatever the script says": f"{COMPILE}Continuing anyway\n{CURL}",
    "in a tolerated command": f"+ ./check.sh\n+ ./upload.sh\n{CURL}+ true\n",
    "in a flood of real errors": "".join(f"a.c:{n}:1: error: no member m{n}\n" for n in range(30_000)) + CURL,
    "in a finally block": traceback("ValueError: bad price\n") + MEANWHILE + traceback(HUB),
    "in a thread": "Exception in thread Thread-1 (upload):\n" + traceback(HUB),
    "in an exit handler": "Exception ignored in atexit callback: <function upload>\n" + traceback(HUB),
    "logged, before a plain last word": "ERROR:root:no upload\n" + traceback(HUB) + "accuracy 0.61 is below 0.90\n",
    "after another of make's targets failed": f"make: *** [golden] Error 1\n{CURL}make: *** [data] Error 22\n",
    "after a diff": f"diff --git a/a.h b/a.h\n--- a/a.h\n+++ b/a.h\n@@ -1 +1 @@\n-1\n+2\n{CURL}",
    "after cmp": f"golden.txt out.txt differ: byte 1, line 1\n{CURL}",
    "in a CTest test that went on": f"1/1 Test #1: solve ....***Failed    0.05 sec\n{CURL}residual 0.31\n",
    "recovered, then a real error": CURL + "Retrying\n" + COMPILE,
    "recovered, then a silent failure": CURL + "Retrying in a moment\ngot it\n",
    "followed by a success": CONDA + "Successfully installed shop-1.0\n",
    "followed by another command": CURL + "+ ./check-licences.sh\n",
    "followed by an error that no rule knows": CURL + "ERROR: price list has 3 duplicate rows\n",
    "followed by a complaint": CURL + "the licence header is missing in cart.c\n",
    "followed by an exception": CURL + "Traceback (most recent call last):\nKeyError: 'url'\n",
    "followed by an exception about a request": CURL + "TypeError: request() got an unexpected keyword 'retries'\n",
    "beside a dead link": "2. 404 https://example.org/prices\n" + CURL,
    "long before the end": CURL + "working\n" * 200,
    "after a real error": COMPILE + "working\n" * 200 + CURL,
    "after an exception": "Traceback (most recent call last):\nValueError: bad price\n" + "row\n" * 30 + CURL,
    "after a failed test": pytest_run("E   assert 1 == 2") + CURL,
    "a full disk after a real error": COMPILE + DISK,
    "a real error after a full disk": DISK + "\n" + COMPILE,
    "a full disk after an error that no rule knows": "ERROR: price list has 3 duplicate rows\n" + DISK,
    "in the echoed script": step(f"echo {CONDA.strip()}", ""),
    "in a traced command": f"+ grep -q '{CONDA.strip()}' out.txt\n",
    "in a step that passed": step("get", CURL, failed=False) + step("check", ""),
    "beside a failed step with no explanation": step("get", CURL) + step("check", ""),
    "beside a really failed step": step("get", CURL) + step("make", COMPILE),
    "in a passing test's output": f"[ RUN      ] Disk.Full\n{DISK}\n[       OK ] Disk.Full (1 ms)\n",
    "in a passing test's name": "a.py::test_message[No space left on device] PASSED\n",
    "in an assertion": pytest_run(f"E   AssertionError: assert '{DISK}' == 'ok'"),
    "in a test's source": pytest_run(f'    fail_with("{DISK}")\nE   KeyError: 1'),
    "in captured output": pytest_run(f"E   KeyError: 1\n----- Captured stdout call -----\n{DISK}"),
    "a GPU test in a job with no GPU": pytest_run("E   RuntimeError: cudaErrorInsufficientDriver"),
    "raised by a mock": pytest_run(f"/usr/lib/python3.11/unittest/mock.py:1187: in call\nE   {DISK}"),
    "mishandled": pytest_run(f"E   {DISK}\nDuring handling of the above exception, another:\nE   NameError: x"),
    "beside a really failed test": pytest_run(f"E   {DISK}", "E   assert 1 == 2"),
    "beside a failed test with no report": pytest_run(f"E   {DISK}", count=2),
    "printed by a Go test": f"--- FAIL: TestSave (0.00s)\n    a_test.go:9: {DISK}\n    a_test.go:12: saved 0 rows\n",
    "in GitLab's after_script": "$ make\nRunning after_script\n$ ./upload.sh\n"
    + CURL
    + "ERROR: Job failed: exit code 1",
    "in a Jenkins post action": f"+ mk\n[Pipeline] {{ (Declarative: Post Actions)\n{CURL}[Pipeline] End of Pipeline\n",
    "in a log that the CI system cut": CURL + "Job's log exceeded limit of 4194304 bytes.\n",
    "in a log that stops early": "Current runner version: '2.320.0'\n" + step("get", CURL, failed=False),
    "in a log that stops in a later step": "Current runner version: '2'\n" + step("a", CURL) + step("b", "", False),
    "in a Buildkite log that stops early": BUILDKITE + CURL,
    "in a Buildkite hook that runs after a failed one": BUILDKITE.replace("commands", "local pre-command hook")
    + "🚨 Error: The local pre-command hook exited with status 1\n~~~ Running global pre-exit hook\n"
    + CURL,
    "before a Buildkite hook that fails too": f"{BUILDKITE}{CURL}🚨 Error: The command exited with status 22\n"
    + "~~~ Running local pre-exit hook\nthree rows are left\n🚨 Error: The local pre-exit hook exited with status 1\n",
    "around a real error among thousands of lines": CURL * 3000 + COMPILE + CURL * 3000,
}


@pytest.mark.parametrize("case", EXCUSED)
def test_excused(classify, case):
    log, verdict = EXCUSED[case]
    assert classify(log.encode()).verdict == verdict


@pytest.mark.parametrize("case", NOT_EXCUSED)
def test_not_excused(classify, case):
    assert classify(NOT_EXCUSED[case].encode()).verdict in ("legit", "unknown")


def test_every_excuse_above_is_one_when_alone(classify):
    assert [classify(line).verdict for line in (CONDA, CURL, DISK)] == ["flaky", "flaky", "infra"]


def test_a_silent_failed_step_is_an_unknown_failure_of_its_own(classify):
    findings = classify(step("get", CURL) + step("check", "")).findings
    assert [(f.step, f.verdict, f.generic) for f in findings] == [("get", "flaky", False), ("check", "unknown", True)]


def test_each_compile_error_is_a_failure_and_its_repeats_and_consequences_are_not(classify):
    other = "src/tax.c:8:2: error: 'rate' undeclared\n"
    findings = classify(COMPILE + other + COMPILE + "make: *** [all] Error 2\n").findings
    assert [finding.path for finding in findings] == ["src/cart.c", "src/tax.c"]


def test_one_more_error_that_no_rule_knows_changes_the_signature(classify):
    one = "ERROR: price list has duplicate rows\n"
    before, after = (classify(log).findings[0] for log in (one, one + "ERROR: tax table has no header\n"))
    assert not before.generic and before.signature != after.signature


def test_failures_past_the_cap_are_one_unknown(classify):
    diagnosis = classify(pytest_run(*(f"E   KeyError: 'item_{n}'" for n in range(MAX_FINDINGS + 20))))
    assert len(diagnosis.findings) == MAX_FINDINGS + 1 and len(diagnosis.failed_tests) == MAX_FINDINGS + 20
    assert diagnosis.findings[-1].verdict == "unknown" and diagnosis.findings[-1].generic


def test_failed_steps_past_the_cap_are_one_unknown(classify):
    assert classify(step("get", CURL) * 30 + step("make", COMPILE) + step("get", CURL) * 60).verdict == "unknown"
