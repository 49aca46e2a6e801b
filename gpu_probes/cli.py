"""The command line: `run` makes one experiment here, `agent` makes those that the service asks for."""

import argparse
import json
import logging
import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from gpu_probes import launch
from gpu_probes.display import ProgressLine, result_text
from gpu_probes.models import (
    PARAMETERS,
    PROBES,
    InvalidValueError,
    Outcome,
    ProbeRequest,
    ProbeResult,
    Progress,
    repository_name,
)
from gpu_probes.policy import PROBE_SECONDS, QUEUE_SECONDS, REPLAY_SECONDS, TOKEN_VARIABLE, Policy

FAILED, INCONCLUSIVE, INTERRUPTED = 1, 3, 130
_MAX_SECONDS = 86_400
# For these, bad parameters give a result. For the others, scripts rely on the exit status of bad usage.
_ALWAYS_ANSWER = ("bisect", "stress", "sanitize")


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    # Unwinding ends the running probe, which a signal to this process alone would not reach.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status: int = options.command(options)
    except InvalidValueError as error:
        options.parser.error(str(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="citriage-gpu", description="Tests a CUDA diagnosis on this machine's GPU.")
    commands = parser.add_subparsers(required=True, metavar="{run,agent}")
    parameters = "\n".join(f"  {probe}: {', '.join(names)}" for probe, names in PARAMETERS.items())
    run = commands.add_parser(
        "run",
        help="run one probe here",
        epilog=f"parameters:\n{parameters}\n\nexit status: 0 answered, 1 machine at fault, 2 bad usage, 3 inconclusive",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    run.add_argument("probe", choices=PROBES)
    run.add_argument("--param", action="append", default=[], metavar="KEY=VALUE", help="repeatable")
    run.add_argument("--json", action="store_true", help="print the result as one JSON object")
    run.add_argument("--state", type=Path, metavar="FILE", help="saves a bisection's progress, and resumes from it")
    run.set_defaults(command=_run, parser=run)

    agent = commands.add_parser("agent", help="run the probes that a citriage service asks for")
    agent.add_argument("--url", required=True, help="the service's address")
    agent.add_argument("--token-file", type=Path, metavar="FILE", help=f"holds the token (default: ${TOKEN_VARIABLE})")
    agent.add_argument("--once", action="store_true", help="run at most one probe, then exit")
    agent.add_argument("--ci-runner", action="append", default=[], metavar="NAME", help="this machine's name in CI")
    agent.add_argument("--gpus", type=int, metavar="N", help="how many GPUs `health` must find")
    agent.add_argument("--poll", type=_seconds, default=5, metavar="SECONDS", help="between looks for work (default 5)")
    agent.set_defaults(command=_agent, parser=agent)

    for command in (run, agent):
        limits = f"for one probe (default {PROBE_SECONDS}; {REPLAY_SECONDS} if it runs a repository's code)"
        command.add_argument("--time-limit", type=_seconds, metavar="SECONDS", help=limits)
        command.add_argument("--allow-replay", action="append", default=[], metavar="OWNER/NAME", help="repeatable")
        command.add_argument("--replay-wrapper", default="", metavar="COMMAND", help="confines a repository's code")
        command.add_argument("--launcher", default="", metavar="COMMAND", help="starts each probe: srun --gres=gpu:1")
        waiting = f"the longest wait for the launcher (default {QUEUE_SECONDS})"
        command.add_argument("--queue-limit", type=_seconds, default=QUEUE_SECONDS, metavar="SECONDS", help=waiting)
    return parser


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or not 0 < float(text) <= _MAX_SECONDS:
        raise argparse.ArgumentTypeError(f"expected a number above 0, up to {_MAX_SECONDS}")
    return float(text)


def _policy(options: argparse.Namespace) -> Policy:
    try:
        repositories = tuple(map(repository_name, options.allow_replay))
    except InvalidValueError as error:
        raise InvalidValueError(f"--allow-replay: {error}") from None
    launcher = _command("--launcher", options.launcher)
    wrapper = _command("--replay-wrapper", options.replay_wrapper, runs_elsewhere=bool(launcher))
    if repositories and not wrapper:
        raise InvalidValueError("--allow-replay needs --replay-wrapper, such as a container or another user")
    return Policy(
        repositories, wrapper, time_limit=options.time_limit, launcher=launcher, queue_limit=options.queue_limit
    )


def _command(flag: str, command: str, *, runs_elsewhere: bool = False) -> tuple[str, ...]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InvalidValueError(f"{flag}: {error}") from None
    if not words:
        return ()
    # An absolute path, because the wrapper starts in the checkout, where a relative one would name the PR's file.
    if program := shutil.which(words[0]):
        return str(Path(program).absolute()), *words[1:]
    if runs_elsewhere and Path(words[0]).is_absolute():
        return tuple(words)
    advice = "; if it is only on the launcher's machines, give its full path" if runs_elsewhere else ""
    raise InvalidValueError(f"{flag}: the program {words[0]!r} was not found{advice}")


def _run(options: argparse.Namespace) -> int:
    if malformed := [param for param in options.param if "=" not in param]:
        raise InvalidValueError(f"--param {malformed[0]!r}: expected KEY=VALUE")
    if options.state and options.probe != "bisect":
        raise InvalidValueError("--state: only bisect can be resumed")
    params = dict(param.split("=", 1) for param in options.param)
    if "matrix" in params and "repository" not in params:
        # The probe's process starts in another folder.
        params["matrix"] = str(Path(params["matrix"]).expanduser().absolute())
    try:
        request = ProbeRequest(options.probe, params)
    except InvalidValueError as error:
        if options.probe not in _ALWAYS_ANSWER:
            raise
        result = ProbeResult(options.probe, Outcome.INCONCLUSIVE, f"Bad parameters: {error}")
    else:
        result = _run_in_view(request, _policy(options), options.state)
    print(json.dumps(result.to_json()) if options.json else result_text(result))
    if result.outcome is Outcome.INCONCLUSIVE:
        return INCONCLUSIVE
    return FAILED if result.outcome is Outcome.REPRODUCED and result.probe in launch.MACHINE_PROBES else 0


def _run_in_view(request: ProbeRequest, policy: Policy, state: Path | None) -> ProbeResult:
    saved = _load(state) if state else None
    with closing(ProgressLine(sys.stderr)) as line:

        def on_progress(progress: Progress) -> None:
            line.show(progress.text)
            if state and progress.bisect:
                _save(state, progress)

        return launch.run_probe(request, policy, on_progress=on_progress, saved=saved)


def _load(state: Path) -> Progress | None:
    try:
        text = state.read_text() if state.exists() else ""
        return Progress.from_json(json.loads(text)) if text else None
    except (OSError, ValueError) as error:
        raise InvalidValueError(f"--state: {state} does not hold a bisection's progress: {error}") from None


def _save(state: Path, progress: Progress) -> None:
    # Replaced whole, so that an interruption leaves the last good one.
    draft = state.with_name(f"{state.name}.draft")
    try:
        draft.write_text(json.dumps(progress.to_json()))
        draft.replace(state)
    except OSError as error:
        raise InvalidValueError(f"--state: cannot write {state}: {error.strerror}") from None


def _agent(options: argparse.Namespace) -> int:
    from gpu_probes.agent import Agent
    from gpu_probes.client import Client, RevokedError, ServiceError

    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", options.url):
        raise InvalidValueError("--url: expected an address such as https://citriage.example.com")
    gpus = ProbeRequest("health", {"gpus": options.gpus}).params.get("gpus")
    token, token_paths = _take_token(options.token_file)
    policy = replace(_policy(options), token_paths=token_paths)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("gpu_probes").setLevel(logging.INFO)
    agent = Agent(Client(options.url, token), policy, tuple(options.ci_runner), gpus, options.poll)
    try:
        if options.once:
            agent.run_once()
        else:
            agent.run_forever()
    except (RevokedError, ServiceError) as error:
        print(f"citriage-gpu: {error}", file=sys.stderr)
        return FAILED
    return 0


def _take_token(file: Path | None) -> tuple[str, tuple[str, ...]]:
    """The token, which leaves this process's environment, and the files through which it can still be read."""
    try:
        token = (file.read_text(encoding="utf-8-sig") if file else os.environ.get(TOKEN_VARIABLE, "")).strip()
    except (OSError, UnicodeError) as error:
        raise InvalidValueError(f"--token-file: cannot read {file} as UTF-8 text: {error}") from None
    if not re.fullmatch(r"[!-~]+", token):
        raise InvalidValueError(f"put the token from `citriage runners add`, alone, in {file or TOKEN_VARIABLE}")
    holders = [name for name, value in os.environ.items() if value.strip() == token]
    for name in holders:
        del os.environ[name]
    # The kernel keeps the environment that a process started with.
    return token, (*([str(file.resolve())] if file else []), *([f"/proc/{os.getpid()}/environ"] if holders else []))
