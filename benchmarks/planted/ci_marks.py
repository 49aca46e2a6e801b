"""The marks that each CI system puts around a job's commands."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.planted.job import Clock, Job, Line, hex_id, plain

CleanUp = tuple[str, list[Line]] | None


@dataclass(frozen=True)
class CiSystem:
    workspace: str
    mark: Callable[[Job, str, CleanUp], list[Line]]


def _unmarked(job: Job, workspace: str, clean_up: CleanUp) -> list[Line]:
    if not clean_up:
        return job.lines
    # As `bash -x` traces `command || true`.
    return [*job.lines, Line(f"+ {clean_up[0].removesuffix(' || true')}"), *clean_up[1], Line("+ true")]


def _actions(job: Job, workspace: str, clean_up: CleanUp) -> list[Line]:
    def step(command: str) -> list[Line]:
        script = command.split("\n")
        echoed = (f"\x1b[36;1m{line}\x1b[0m" for line in script)
        return plain(f"##[group]Run {script[0]}", *echoed, "shell: /usr/bin/bash -e {0}", "##[endgroup]")

    lines = plain(
        f"Current runner version: '2.{job.rng.randint(320, 331)}.0'",
        "##[group]Operating System\nUbuntu\n24.04.2\nLTS\n##[endgroup]",
        "Complete job name: test",
        "##[group]Run actions/checkout@v4\nwith:\n  fetch-depth: 1\n##[endgroup]",
        f"Syncing repository: example/{job.project}",
        f"[command]/usr/bin/git init {workspace}",
        f"HEAD is now at {hex_id(job.rng, 7)} Merge {hex_id(job.rng, 40)} into {hex_id(job.rng, 40)}",
    )
    lines += step(job.command) + job.lines
    if job.exit_code:
        lines += plain(f"##[error]Process completed with exit code {job.exit_code}.")
    if clean_up:
        lines += step(clean_up[0]) + clean_up[1]
    lines += plain("Post job cleanup.", "[command]/usr/bin/git version\ngit version 2.49.0")
    lines += plain("Cleaning up orphan processes")
    clock = Clock(job.rng)
    return [line.prefixed(f"{clock.now():%Y-%m-%dT%H:%M:%S.%f}{job.rng.randrange(10)}Z ") for line in lines]


def _jenkins(job: Job, workspace: str, clean_up: CleanUp) -> list[Line]:
    clock, stamped = Clock(job.rng), job.rng.random() < 0.5

    def stage(name: str, command: str, output: list[Line]) -> list[Line]:
        body = plain(*(f"+ {line}" for line in command.split("\n"))) + output
        if stamped:
            body = [line.prefixed(f"[{clock.now():%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z] ") for line in body]
        start = plain("[Pipeline] stage", f"[Pipeline] {{ ({name})", "[Pipeline] sh")
        return start + body + plain("[Pipeline] }", "[Pipeline] // stage")

    lines = plain("Started by an SCM change", "[Pipeline] Start of Pipeline", "[Pipeline] node")
    lines += plain(f"Running on agent-{job.rng.randint(1, 40)} in {workspace}", "[Pipeline] {")
    lines += stage("Checkout", f"git checkout -q {hex_id(job.rng, 40)}", [])
    lines += stage("Build and test", job.command, job.lines)
    if clean_up:
        lines += stage("Declarative: Post Actions", *clean_up)
    lines += plain("[Pipeline] }", "[Pipeline] // node", "[Pipeline] End of Pipeline")
    failure = f"ERROR: script returned exit code {job.exit_code}\nFinished: FAILURE"
    return lines + plain(failure if job.exit_code else "Finished: SUCCESS")


def _gitlab(job: Job, workspace: str, clean_up: CleanUp) -> list[Line]:
    clock = Clock(job.rng)
    # A section's end shares a line with whatever follows it.
    ended = ""
    lines = plain(f"\x1b[0KRunning with gitlab-runner 17.{job.rng.randint(0, 11)}.0 ({hex_id(job.rng, 8)})\x1b[0;m")

    def echoed(command: str) -> list[Line]:
        return plain(*(f"\x1b[32;1m$ {line}\x1b[0;m" for line in command.split("\n")))

    cloned = plain(f"Initialized empty Git repository in {workspace}/.git/")
    sections = [
        ("prepare_executor", 'Preparing the "docker" executor', plain("Using Docker executor with image debian ...")),
        ("get_sources", "Getting source from Git repository", cloned),
        ("step_script", 'Executing "step_script" stage of the job script', echoed(job.command) + job.lines),
        *([("after_script", "Running after_script", echoed(clean_up[0]) + clean_up[1])] if clean_up else []),
        ("cleanup_file_variables", "Cleaning up project directory and file based variables", []),
    ]
    for name, title, body in sections:
        start = f"section_start:{clock.now().timestamp():.0f}:{name}\r\x1b[0K"
        lines += plain(f"{ended}{start}\x1b[0K\x1b[36;1m{title}\x1b[0;m\x1b[0;m") + body
        ended = f"section_end:{clock.now().timestamp():.0f}:{name}\r\x1b[0K"
    result = f"\x1b[31;1mERROR: Job failed: exit code {job.exit_code}" if job.exit_code else "\x1b[32;1mJob succeeded"
    return lines + plain(ended + result, "\x1b[0;m")


def _buildkite(job: Job, workspace: str, clean_up: CleanUp) -> list[Line]:
    prompt = "\x1b[90m$\x1b[0m "
    lines = plain("~~~ Preparing working directory", f"{prompt}cd {workspace}")
    lines += plain(f"{prompt}git checkout -f {hex_id(job.rng, 40)}", "~~~ Running commands", prompt + job.command)
    lines += job.lines
    if job.exit_code:
        lines += plain(f"\x1b[31m🚨 Error: The command exited with status {job.exit_code}\x1b[0m", "^^^ +++")
        lines += plain(f"user command error: exit status {job.exit_code}")
    if clean_up:
        lines += plain("~~~ Running repository pre-exit hook", prompt + clean_up[0]) + clean_up[1]
    clock = Clock(job.rng)
    # The agent runs commands in a terminal, which ends lines with CR LF.
    return [Line(f"\x1b_bk;t={clock.now().timestamp() * 1000:.0f}\x07{line.text}\r", line.role) for line in lines]


CI_SYSTEMS = {
    "none": CiSystem("/scratch/job-{number}/{name}", _unmarked),
    "actions": CiSystem("/home/runner/work/{name}/{name}", _actions),
    "jenkins": CiSystem("/var/lib/jenkins/workspace/{name}_PR-{number}", _jenkins),
    "gitlab": CiSystem("/builds/group/{name}", _gitlab),
    "buildkite": CiSystem("/var/lib/buildkite-agent/builds/agent-{number}/example/{name}", _buildkite),
}
