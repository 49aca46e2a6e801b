"""In each log, `>>` marks the line that must come first."""

from textwrap import dedent

import pytest

LOGS = {
    "the first error, not make": """
        >>src/a.c:3:1: error: unknown type name 'price'
        src/a.c:9:1: error: expected ';'
        make[1]: *** [a.o] Error 1
        make: *** [all] Error 2
        """,
    "not the wrapping CMake Error": """
        >>a.cu(231): error: identifier "cusparseScsrmm2" is undefined
        CMake Error at a.cu.obj.cmake:281 (message):
          Error generating file
        """,
    "not a name with error in it": """
        >>the manifest is missing a version
           Compiling thiserror v1.0.50
        [3/9] Building CXX object error.cpp.o
        """,
    "a warning, where warnings are fatal": """
        >>WARNING -  index.md links to install.md, which is gone
        copying the pages
        Aborted with 1 warnings in strict mode!
        """,
    "Gradle: the innermost cause": """
        * What went wrong:
        Execution failed for task ':cart:compileJava'.
        > Could not resolve all files for configuration ':cart:compileClasspath'.
        >>   > No variants of main match the consumer attributes:
               - Doesn't say anything about its usage (required compile-time)

        * Try:
        """,
    "not what a destructor raised": """
        >>three rows are left over
        Exception ignored in: <function Cart.__del__ at 0x7f62bdf9a750>
        Traceback (most recent call last):
          File "cart.py", line 5, in __del__
        AttributeError: 'Cart' object has no attribute 'rows'
        """,
    "not a count of zero": """
        >>cannot open the price list
        Errors: 0, 0 failed
        """,
    "the last words, if nothing sounds wrong": """
        starting
        >>three rows are left over
        ##[error]Process completed with exit code 1.
        """,
    "GitHub: not the script, nor the clean-up": """
        ##[group]Run ./check.sh || echo "fatal: it broke"
        fatal: it broke
        ##[endgroup]
        >>three rows are left over
        ##[error]Process completed with exit code 1.
        Post job cleanup.
        fatal: not a git repository
        """,
    "GitHub: an action that fails without an exit code": """
        ##[group]Run make
        ##[endgroup]
        a.c:1:1: error: only a probe
        ##[group]Run shop/check@v1
        ##[endgroup]
        >>##[error]Tick the box
        Post job cleanup.
        """,
    "GitHub: a container action, which only annotates": """
        ##[group]Run shop/docs@v1
        ##[endgroup]
        >>##[error]The page has no title
        one
        two
        three
        Post job cleanup.
        fatal: not a git repository
        """,
    "a full disk, though a vaguer error comes later": """
        >>cp: cannot write 'a': No space left on device
        BUILD SUCCESS
        ERROR: the report was not made
        """,
    "Travis: not the script that it quotes": """
        Worker information
        >>three rows are left over
        The command "if true; then
          ./check.sh
        fi" exited with 1.
        """,
    "GitHub: text copied from the page": """
        Run ./check.sh
          fatal: only the script
          shell: /usr/bin/bash -e {0}
        >>three rows are left over
        Error: Process completed with exit code 1.
        """,
    "GitLab: the last command": """
        Running with gitlab-runner 16.0.0 (abc)
        $ ./probe.sh
        a.c:1:1: error: only a probe
        $ ./check.sh
        >>three rows are left over
        Running after_script
        $ ./report.sh
        error: nothing to report
        ERROR: Job failed: exit code 1
        """,
    "Travis: the command that failed": """
        Worker information
        travis_time:start:1\r$ ./check.sh
        >>three rows are left over
        The command "./check.sh" exited with 1.
        travis_time:start:2\r$ ./probe.sh
        a.c:1:1: error: only a probe
        The command "./probe.sh" exited with 0.
        Done. Your build exited with 1.
        """,
    "Jenkins: not the publishers": """
        [shop] $ /bin/sh -xe /tmp/jenkins1.sh
        >>three rows are left over
        Build step 'Execute shell' marked build as failure
        ERROR: Step 'Publish JUnit test result report' failed: No test report files were found.
        Finished: FAILURE
        """,
    "CircleCI: the last step": """
        #!/bin/bash -eo pipefail
        a.c:1:1: error: only a probe
        #!/bin/bash -eo pipefail
        >>three rows are left over
        Exited with code exit status 1
        """,
    "Buildkite: the command, not the hooks": """
        ~~~ Preparing working directory
        fatal: not a git repository
        ~~~ Running commands
        >>three rows are left over
        🚨 Error: The command exited with status 1
        ~~~ Running global pre-exit hook
        error: nothing to remove
        """,
}


@pytest.mark.parametrize("case", LOGS)
def test_the_marked_line_comes_first(classify, case):
    lines = dedent(LOGS[case]).strip().split("\n")
    marked = next(number for number, line in enumerate(lines, 1) if line.startswith(">>"))
    first = classify("\n".join(line.removeprefix(">>") for line in lines).encode()).findings[0]
    assert first.line == marked
    assert first.title and first.excerpt.first_line <= marked <= first.excerpt.last_line


def test_a_line_that_the_passing_run_has_too_is_discounted(classify):
    noise = "ERROR: telemetry is off after {} tries\n"
    log = noise.format(3) + "the price list is missing\n"
    assert classify(log).findings[0].line == 1
    assert classify(log, passing=noise.format(7)).findings[0].line == 2


def test_an_excuse_that_the_passing_run_has_too_is_none(classify):
    line = "curl: (22) The requested URL returned error: 503\n"
    assert classify(line, passing=line).verdict == "unknown"


def test_what_changed_since_the_passing_run(classify):
    log = """
        Image: ubuntu-{}
        | NVIDIA-SMI 550.54    Driver Version: {}    CUDA Version: 12.4     |
        GPU 0: NVIDIA A10G (UUID: GPU-1)
        Cuda compilation tools, release {}, V12
        -- The CXX compiler identification is GNU {}
        Successfully installed numpy-{} typing-extensions-4.9.0
         + torch=={}
        """
    before = log.format("22.04", "550.54", "11.8", "11.4.0", "1.26.4", "2.3.0") + "cmake version 3.28.1"
    diagnosis = classify(log.format("24.04", "560.35", "12.1", "13.2.0", "2.0.0", "2.4.0"), passing=before)
    assert diagnosis.environment["gpu"] == "NVIDIA A10G"
    assert [(change.name, change.before, change.after) for change in diagnosis.changes] == [
        ("image", "ubuntu-22.04", "ubuntu-24.04"),
        ("driver", "550.54", "560.35"),
        ("cuda", "11.8", "12.1"),
        ("gcc", "11.4.0", "13.2.0"),
        ("package numpy", "1.26.4", "2.0.0"),
        ("package torch", "2.3.0", "2.4.0"),
    ]


def test_a_close_choice_lists_its_runners_up_and_a_clear_one_none(classify):
    close = classify("the price list is missing\n" + "row\n" * 5 + "the tax table is missing\n")
    assert {close.findings[0].line, *(each.line for each in close.runners_up)} == {1, 7}
    assert classify("src/a.c:3:1: error: unknown type name 'price'\nmake: *** [all] Error 2\n").runners_up == ()
