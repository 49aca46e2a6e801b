"""What a wrapper or a launcher makes of a command's output: a prefix on each line, and its own report of the exit."""

import random
from collections.abc import Callable
from dataclasses import replace

from benchmarks.planted.job import Clock, Job, Line, hex_id, plain

_RULE = "-" * 74
# BuildKit shows the end of a failed step a second time.
_DOCKER_REPEATED_LINES = 10


def _docker_build(job: Job) -> Job:
    clock, step, script = Clock(job.rng), job.rng.randint(7, 14), " && ".join(job.command.split("\n"))
    timed = [line.prefixed(f"{clock.elapsed():.3f} ") for line in job.lines]
    lines = plain("#1 [internal] load build definition from Dockerfile", "#1 DONE 0.0s", "")
    lines += plain(f"#{step - 1} [4/5] COPY . .", f"#{step - 1} DONE 0.2s", "", f"#{step} [5/5] RUN {script}")
    lines += [line.prefixed(f"#{step} ") for line in timed]
    if job.exit_code:
        failure = f'process "/bin/sh -c {script}" did not complete successfully: exit code: {job.exit_code}'
        lines += plain(f"#{step} ERROR: {failure}", "------", f" > [5/5] RUN {script}:")
        lines += timed[-_DOCKER_REPEATED_LINES:]
        lines += plain("------", "Dockerfile:9", "-" * 20, "   8 |     COPY . .", f"   9 | >>> RUN {script}", "-" * 20)
        lines += plain(f"ERROR: failed to solve: {failure}")
    else:
        lines += plain(f"#{step} DONE {clock.elapsed():.1f}s")
    return replace(job, command="docker build --progress=plain .", lines=lines, exit_code=min(job.exit_code, 1))


def _docker_compose(job: Job) -> Job:
    service = job.rng.choice(["tests", "app", "ci"])
    lines = plain(f" Container {job.project}-{service}-1  Created", f"Attaching to {service}-1")
    lines += [line.prefixed(f"{service}-1  | ") for line in job.lines]
    lines += plain(f"{service}-1 exited with code {job.exit_code}", "Aborting on container exit...")
    lines += plain(f" Container {job.project}-{service}-1  Stopped")
    return replace(job, command=f"docker compose up --exit-code-from {service}", lines=lines)


def _logging(job: Job) -> Job:
    """A Python driver that logs each line of the command that it runs."""
    clock = Clock(job.rng)
    form = job.rng.choice(["{} - ci.run - INFO - ", "[{}] INFO: ", "{} INFO     ", "INFO:ci.run:"])
    lines = plain(f"Running {job.command}") + job.lines + plain(f"The command returned {job.exit_code}")
    lines = [line.prefixed(form.format(f"{clock.now():%Y-%m-%d %H:%M:%S,%f}"[:-3])) for line in lines]
    return replace(job, command="python ci/run.py", lines=lines)


def _ctest(job: Job) -> Job:
    number, name, seconds = job.rng.randint(1, 9), f"{job.project}_suite", job.rng.uniform(0.2, 9)
    lines = plain(f"test {number}", f"    Start {number}: {name}", "")
    lines += [line.prefixed(f"{number}: ") for line in plain('Test command: /usr/bin/bash "ci/test.sh"') + job.lines]
    result = "***Failed" if job.exit_code else "   Passed"
    lines += plain(f"1/1 Test #{number}: {name} {'.' * 20}{result}    {seconds:.2f} sec", "")
    failed = min(job.exit_code, 1)
    lines += plain(f"{100 - 100 * failed}% tests passed, {failed} tests failed out of 1", "")
    lines += plain(f"Total Test time (real) = {seconds:6.2f} sec")
    if failed:
        lines += plain("", "The following tests FAILED:", f"\t  {number} - {name} (Failed)")
        lines += plain("Errors while running CTest")
    return replace(job, command=f"ctest -V -R {name}", lines=lines, exit_code=8 * failed)


def _mpirun(job: Job) -> Job:
    lines = _from_two_ranks(job, "[1,{}]<stdout>:")
    if job.exit_code:
        lines += plain(
            _RULE,
            "mpirun detected that one or more processes exited with non-zero status, thus causing",
            "the job to be terminated. The first process to do so was:\n",
            f"  Process name: [[{job.rng.randint(1000, 65000)},1],{job.rng.randrange(2)}]",
            f"  Exit code:    {job.exit_code}",
            _RULE,
        )
    return replace(job, command="mpirun --tag-output -n 2 ci/test.sh", lines=lines)


def _srun(job: Job) -> Job:
    number = job.rng.randint(10_000, 9_000_000)
    lines = plain(
        *(
            f"srun: job {number} {state}"
            for state in ("queued and waiting for resources", "has been allocated resources")
        )
    )
    lines += _from_two_ranks(job, "{}: ")
    if job.exit_code:
        lines += plain(
            f"srun: error: node{job.rng.randint(1, 400):03}: tasks 0-1: Exited with exit code {job.exit_code}"
        )
    return replace(job, command="srun -l -n 2 ci/test.sh", lines=lines)


def _torchrun(job: Job) -> Job:
    lines = _from_two_ranks(job, job.rng.choice(["[rank{}]: ", "[default{}]:"]))
    if job.exit_code:
        now, pid, rank = Clock(job.rng).now(), job.rng.randint(200, 90_000), job.rng.randrange(2)
        package = "/opt/venv/lib/python3.11/site-packages/torch/distributed"
        lines += plain(
            f"E{now:%m%d %H:%M:%S.%f} {pid - 9} torch/distributed/elastic/multiprocessing/api.py:874] failed "
            f"(exitcode: {job.exit_code}) local_rank: {rank} (pid: {pid}) of binary: /opt/venv/bin/python",
            "Traceback (most recent call last):",
            '  File "/opt/venv/bin/torchrun", line 8, in <module>\n    sys.exit(main())',
            f'  File "{package}/launcher/api.py", line 270, in launch_agent\n    raise ChildFailedError(',
            "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ",
            f"{'=' * 60}\nci/test.py FAILED\n{'-' * 60}\nRoot Cause (first observed failure):\n[0]:",
            f"  time      : {now:%Y-%m-%d_%H:%M:%S}\n  host      : {hex_id(job.rng, 12)}",
            f"  rank      : {rank} (local_rank: {rank})\n  exitcode  : {job.exit_code} (pid: {pid})",
            f"  error_file: <N/A>\n{'=' * 60}",
        )
    return replace(job, command="torchrun --nproc-per-node 2 ci/test.py", lines=lines, exit_code=min(job.exit_code, 1))


def _from_two_ranks(job: Job, prefix: str) -> list[Line]:
    return _merged([[line.prefixed(prefix.format(rank)) for line in job.lines] for rank in range(2)], job.rng)


def _merged(streams: list[list[Line]], rng: random.Random) -> list[Line]:
    """Each stream keeps its order, and writes a few lines at a time."""
    merged: list[Line] = []
    while streams := [stream for stream in streams if stream]:
        stream, count = rng.choice(streams), rng.choice([1, 3, 10, 40])
        merged += stream[:count]
        del stream[:count]
    return merged


PREFIXES: dict[str, Callable[[Job], Job]] = {
    "docker build": _docker_build,
    "docker compose": _docker_compose,
    "logging": _logging,
    "ctest -V": _ctest,
    "mpirun": _mpirun,
    "srun": _srun,
    "torchrun": _torchrun,
}
