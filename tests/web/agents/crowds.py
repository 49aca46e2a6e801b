"""A commit with 200 failed jobs and 5 causes, in logs that are ordinary or as costly as text can be."""

import random
import string

from tests.logs import COMPILE_ERROR, CUSPARSE, failing_test

ALPHABETS = {
    "letters": string.ascii_lowercase,
    "digits": string.digits,
    "base64": string.ascii_letters + string.digits + "+/",
    "punctuation": string.punctuation,
    "chinese": "".join(map(chr, range(0x4E00, 0x9FFF))),
    "emoji": "".join(map(chr, range(0x1F300, 0x1F5FF))),
}
ORDINARY = [
    COMPILE_ERROR,
    CUSPARSE,
    failing_test(),
    failing_test("test_ordering", "assert [3, 1, 2] == [1, 2, 3]"),
    'Traceback (most recent call last):\n  File "tools/gen.py", line 3, in <module>\n    import yaml\n'
    "ModuleNotFoundError: No module named 'yaml'",
]


def noise(alphabet, length, seed):
    return "".join(random.Random(seed).choices(ALPHABETS[alphabet], k=length))


def noisy(alphabet):
    """Five tests, each with a report of long random lines."""
    reports = ("\nE   ".join(noise(alphabet, 2000, f"{cause}/{line}") for line in range(8)) for cause in range(5))
    names = (f"test_{word}_{noise('letters', 150, word)}" for word in ("one", "two", "three", "four", "five"))
    return [failing_test(name, f"AssertionError: {report}") for name, report in zip(names, reports, strict=True)]


def fail_many(pull, logs, jobs, suffix=""):
    names = [f"test (ubuntu-24.04, python 3.{number % 5 + 9}, shard {number}){suffix}" for number in range(jobs)]
    run = pull.start_run(*names)
    for number, name in enumerate(names):
        run.fail(name, logs[number % len(logs)])
    return names
