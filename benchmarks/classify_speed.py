"""Time and peak memory of `citriage classify`, beside single-threaded ripgrep with the same patterns.

    python benchmarks/classify_speed.py [--megabytes 200] [--passing LOG...]

ripgrep is slow with so many patterns, so it is also timed on just their fixed strings, which is a floor.
With --passing, those logs are repeated to make up the size. Without, a generated build log is.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path

from classifiers.literals import required_literals
from classifiers.ruleset import builtin_rules

CITRIAGE = str(Path(sys.executable).with_name("citriage"))
RUNS, ENOUGH_SECONDS = 3, 20
STRING_SYNTAX = re.compile(r"[][\\.^$*+?(){}|]")
ERROR = b'src/kernel.cu(231): error: identifier "cusparseScsrmm2" is undefined\n'
FAILED_STEP = b"##[group]Run make\n##[endgroup]\n" + ERROR + b"##[error]Process completed with exit code 2.\n"


def generated_log() -> bytes:
    stamp = "2025-01-01T00:00:00.0000000Z"
    build = (f"{stamp} [{n}/2000] Building CXX object src/CMakeFiles/core.dir/part_{n}.cpp.o\n" for n in range(2000))
    tests = (f"{stamp} tests/test_errors.py::test_case[{n}] \x1b[32mPASSED\x1b[0m\n" for n in range(2000))
    return "".join([f"{stamp} ##[group]Run make check\n{stamp} ##[endgroup]\n", *build, *tests]).encode()


def repeated(logs: Iterable[bytes], size: int) -> Iterator[bytes]:
    for log in cycle(logs):
        yield log.rstrip(b"\n") + b"\n"
        size -= len(log)
        if size <= 0:
            return


def without_steps(log: bytes) -> bytes:
    """With no step to skip, every rule is tried on all of the log."""
    return re.sub(rb"##\[\w+\]|shell: |Post job|orphan process|Process completed with", b"", log)


def inputs(logs: list[bytes], size: int) -> Iterator[tuple[str, Iterable[bytes], bytes]]:
    yield "small log", [], FAILED_STEP
    yield "passing steps, then a failure", repeated(logs, size), FAILED_STEP
    yield "the same, five times as long", repeated(logs, 5 * size), FAILED_STEP
    yield "the same, as one step", repeated(map(without_steps, logs), size), ERROR
    for lines in (250_000, 1_000_000):
        yield (
            f"{lines:,} matching lines",
            (b"src/a.c:%d:1: error: no member m%d\n" % (n, n) for n in range(lines)),
            ERROR,
        )
    yield "one 100 MB line", (b"error: x " * 111_111 for _ in range(100)), b"\n" + ERROR


def measure(command: list[str]) -> tuple[float, float, bytes]:
    """The best time in seconds, the peak memory in MB, and the output."""
    times: list[float] = []
    peaks = []
    while len(times) < RUNS and sum(times) < ENOUGH_SECONDS:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            output = process.stdout.read() if process.stdout else b""
            usage = os.wait4(process.pid, 0)[2]
        times.append(time.perf_counter() - start)
        peaks.append(usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
    return min(times), max(peaks), output


def ripgrep_commands(folder: Path, log: Path) -> list[list[str]]:
    """Searches for the rules' patterns, and for only their fixed strings."""
    patterns = [rule.pattern for rule in builtin_rules()]
    strings = {literal for pattern in patterns for literal in required_literals(pattern)}
    (folder / "patterns").write_bytes(b"\n".join(map(for_ripgrep, patterns)))
    (folder / "strings").write_bytes(b"\n".join(for_ripgrep(STRING_SYNTAX.sub(r"\\\g<0>", s)) for s in sorted(strings)))
    options = ["rg", "-j1", "-c", "-a", "--no-unicode", "--dfa-size-limit", "1G", "-f"]
    return [[*options, str(folder / name), str(log)] for name in ("patterns", "strings")]


def for_ripgrep(pattern: str) -> bytes:
    """It refuses a group's name the second time, and without Unicode it wants other characters as bytes."""
    unnamed = re.sub(r"\(\?P<\w+>", "(?:", pattern).encode()
    return re.sub(rb"[\x80-\xff]", lambda byte: rb"\x%02x" % byte[0][0], unnamed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--passing", type=Path, nargs="+", default=[])
    arguments = parser.parse_args()
    if not shutil.which("rg"):
        sys.exit("ripgrep (rg) is not installed")
    logs = [path.read_bytes() for path in arguments.passing] or [generated_log()]
    print(f"{'Input':32}     MB  citriage   ripgrep  ratio     floor  ratio  peak MB")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "job.log"
        peers = ripgrep_commands(Path(folder), log)
        for name, body, ending in inputs(logs, arguments.megabytes * 10**6):
            with log.open("wb") as file:
                file.writelines(body)
                file.write(ending)
            compare(name, log, peers)


def compare(name: str, log: Path, peers: list[list[str]]) -> None:
    ours, peak, output = measure([CITRIAGE, "classify", "--json", str(log)])
    theirs = [measure(peer) for peer in peers]
    if json.loads(output)["verdict"] != "legit" or not all(count for _, _, count in theirs):
        sys.exit(f"{name}: the failure was missed")
    ratios = "".join(f"{seconds:9.2f}s {ours / seconds:6.1f}" for seconds, _, _ in theirs)
    print(f"{name:32} {log.stat().st_size / 10**6:6.0f} {ours:8.2f}s{ratios} {peak:8.0f}", flush=True)


if __name__ == "__main__":
    main()
