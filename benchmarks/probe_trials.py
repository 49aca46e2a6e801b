"""Plants bugs in small repositories, and has `bisect` and `stress` find them. Needs git and cc, but no GPU."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

COMMITS, CULPRIT, UNBUILDABLE = 64, 41, (32, 48)
PROGRAM = """#include <stdio.h>
#include <sys/random.h>
int main(int count, char **words) {
    unsigned draw, sum = 0, n = 100;
    getrandom(&draw, sizeof draw, 0);
    for (unsigned i = 0; i < n - (draw % 100 < PERCENT); i++) sum += i;
    if (sum != 4950) printf("%s: error: the sum is %u\\n", words[1], sum);
    return sum != 4950;
}
"""
# The head waits for its worker by the clock. The worker is later than that in about 3% of runs.
TESTS = """import random, threading, time, unittest
SETTINGS = {"precision": 64}

class Tests(unittest.TestCase):
    def test_race(self):
        results = []
        worker = threading.Thread(target=lambda: (time.sleep(random.expovariate(1 / 0.004)), results.append(1)))
        worker.start()
        WAIT
        self.assertEqual(results, [1])

    def test_polluter(self):
        SETTINGS["precision"] = PRECISION

    def test_polluted(self):
        self.assertEqual(SETTINGS["precision"], 64)

    def test_sound(self):
        self.assertEqual(sum(range(100)), 4950)

for number in range(20):
    setattr(Tests, f"test_{number}", lambda self: None)
"""
TEST_NAMES = [f"tests.Tests.test_{name}" for name in ("race", "polluter", "polluted", "sound", *range(20))]


def repository(folder: Path, file: str, versions: list[str]) -> dict[str, str]:
    """A commit for each version of the file, with its number as its subject. Returns a probe's parameters."""

    def git(*arguments: str) -> str:
        command = ["git", "-c", "user.name=Sample", "-c", "user.email=sample@example.com", *arguments]
        return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()

    folder.mkdir()
    git("init")
    for number, text in enumerate(versions):
        (folder / file).write_text(text)
        git("add", ".")
        git("commit", "--allow-empty", "-m", str(number))
    shas = git("rev-list", "HEAD").split()
    return {"repository": "example/sample", "clone_url": folder.as_uri(), "base": shas[-1], "head": shas[0]}


def probe(name: str, params: dict[str, str], flags: list[str]) -> Any:
    command = [sys.executable, "-m", "gpu_probes", "run", name, "--json", "--allow-replay", "example/sample"]
    command += ["--replay-wrapper", "env", *flags, *(f"--param={key}={value}" for key, value in params.items())]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


def bisect_trials(folder: Path, flags: list[str]) -> None:
    for percent in (100, 30):
        versions = [
            PROGRAM.replace("PERCENT", str(percent * (number >= CULPRIT))) + "#error\n" * (number in UNBUILDABLE)
            for number in range(COMMITS + 1)
        ]
        sample = folder / f"bisect-{percent}"
        params = {"setup": "cc -o sum sum.c", "command": "./sum {test}", "test": "test_sum"}
        result = probe("bisect", repository(sample, "sum.c", versions) | params, flags)
        shas = subprocess.check_output(["git", "rev-list", "--reverse", "HEAD"], cwd=sample, text=True).split()
        print(f"A bug in {percent}% of runs: right commit: {result['culprit'] == shas[CULPRIT]}")
        print(f"  {result['summary']} {result['measurements']}", flush=True)


def stress_trials(folder: Path, flags: list[str]) -> None:
    base = TESTS.replace("WAIT", "worker.join()").replace("PRECISION", "64")
    head = TESTS.replace("WAIT", "time.sleep(0.014)").replace("PRECISION", "32")
    params = repository(folder / "stress", "tests.py", [base, head])
    params |= {
        "command": shlex.join([sys.executable, "-S", "-m", "unittest", "{test}"]),
        "others": "\n".join(TEST_NAMES),
    }
    for name in ("race", "polluted", "sound"):
        result = probe("stress", params | {"test": f"tests.Tests.test_{name}"}, flags)
        print(f"test_{name}: {result['outcome']}\n  {result['summary']} {result['measurements']}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probe", choices=("bisect", "stress"), help="default: both")
    parser.add_argument("--launcher", default="", metavar="COMMAND")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, trials in (("bisect", bisect_trials), ("stress", stress_trials)):
            if options.probe in (None, name):
                trials(Path(folder), ["--launcher", options.launcher])


if __name__ == "__main__":
    main()
