"""Output that looks like trouble and is not: it is in passing runs too."""

import random

from benchmarks.planted.job import Clock, Line, hex_id, plain

# Each was retried, tolerated or only a warning.
_HARMLESS_ERRORS = (
    "curl: (56) Recv failure: Connection reset by peer\nWarning: Problem (retrying all errors). Will retry in 1 "
    "seconds. 4 retries left.\nfixtures-{id}.tar.gz: OK",
    "curl: (22) The requested URL returned error: 503\nAttempt 1 of 3 failed, trying again in {small} s\n"
    "Fetched reference data ({number} kB)",
    "fatal: No names found, cannot describe anything.\nUsing version 0.0.0+g{id}",
    "rm: cannot remove 'reports/junit.xml': No such file or directory",
    "ci/setup.sh: line {small}: nvidia-smi: command not found\nNo GPU here, so the GPU tests are skipped",
    "debconf: unable to initialize frontend: Dialog\ndebconf: falling back to frontend: Readline",
    'Traceback (most recent call last):\n  File "<string>", line 1, in <module>\nModuleNotFoundError: No module named'
    " 'mpi4py'\nOptional MPI support: off",
    'psql: error: connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused\n'
    "Waiting for the database ({small})\nlocalhost:5432 - accepting connections",
    "error: could not lock config file /etc/gitconfig: Permission denied\nKeeping the default git settings",
    "tput: No value for $TERM and no -T specified",
    "WARNING: cache entry {id} could not be restored (HTTP 429), continuing without it",
    "sccache: warning: remote storage timed out after {small}s, using the local cache",
)
_CLEAN_UPS = (
    ("docker rm -f test-db", "Error response from daemon: No such container: test-db"),
    ("kill $(cat server.pid)", "cat: server.pid: No such file or directory"),
    ("tar czf logs.tgz logs", "tar: logs: Cannot stat: No such file or directory\n"
     "tar: Exiting with failure status due to previous errors"),
    ("ci/upload-reports.sh", "Uploading {small} reports\n"
     "curl: (22) The requested URL returned error: 503\nThe upload failed, which does not fail the job"),
    ("ci/send-metrics.sh", "curl: (7) Failed to connect to metrics.example.org port 443 after {number} ms: "
     "Connection refused"),
    ("rm -r /tmp/scratch", "rm: cannot remove '/tmp/scratch/.nfs{id}': Device or resource busy"),
    ("cp core.* artifacts/", "cp: cannot stat 'core.*': No such file or directory"),
    ("ccache --show-stats", "Cacheable calls: {number} / {number} (100.0%)\n  Hits: {small}\nErrors: 0"),
)  # fmt: skip
_BACKGROUND = (
    '127.0.0.1 - - [{time:%d/%b/%Y %H:%M:%S}] "GET /health HTTP/1.1" 200 -',
    "[monitor {time:%H:%M:%S}] memory {number} MiB, load 1.{small}, errors 0",
    "{time:%Y-%m-%d %H:%M:%S} UTC [{number}] LOG:  checkpoint starting: time",
    "[docs] writing page {small} of 40",
)


def harmless_errors(rng: random.Random) -> list[Line]:
    return plain(*(_filled(text, rng) for text in rng.sample(_HARMLESS_ERRORS, rng.randint(1, 3))))


def clean_up(rng: random.Random) -> tuple[str, list[Line]]:
    """A command that runs whatever happened, and its output."""
    command, output = rng.choice(_CLEAN_UPS)
    return f"{command} || true", plain(_filled(output, rng))


def interleaved(lines: list[Line], rng: random.Random) -> list[Line]:
    """A background process writes to the same terminal, also in the middle of a report."""
    form, clock, mixed = rng.choice(_BACKGROUND), Clock(rng), list(lines)
    for _ in range(min(1 + len(lines) // 15, 30)):
        mixed.insert(rng.randint(0, len(mixed)), Line(_filled(form, rng, time=clock.now())))
    return mixed


def _filled(text: str, rng: random.Random, **more: object) -> str:
    return text.format(id=hex_id(rng, 8), small=rng.randint(2, 30), number=rng.randint(100, 9000), **more)
