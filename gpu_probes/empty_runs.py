"""Tells a run in which the test was absent or skipped, which most tools end as if it had passed. Pure."""

import re

_NONE_RAN = re.compile(
    r"^\[  PASSED  \] 0 tests\."  # GoogleTest
    r"|^=* ?(?:no tests ran |(?:\d+ (?:skipped|deselected|warnings?),? )+)in [\d.]+s"  # pytest
    r"|^Ran 0 tests in |^Ran (\d+) tests? in .*\s+OK \(skipped=\1\)"  # unittest
    r"|^No tests were found!!!|\*\*\*Skipped +[\d.]+ sec"  # CTest
    r"|^No tests ran$|^\[doctest\] test cases: +0 \|",  # Catch2 and doctest
    re.MULTILINE,
)
# One command may start several programs, of which only one has the test.
_SOME_PASSED = re.compile(r"\[  PASSED  \] [1-9]|\b[1-9]\d* passed|All tests passed| Passed +[\d.]+ sec")
# unittest makes up a failed test for a name that it cannot find.
_UNKNOWN_NAME = re.compile(r"\(unittest\.loader\._FailedTest\b.*\n-+\nAttributeError: ")


def ran_no_test(output: str, has_failed: bool) -> bool:
    if has_failed:
        return bool(_UNKNOWN_NAME.search(output))
    return bool(_NONE_RAN.search(output)) and not _SOME_PASSED.search(output)
