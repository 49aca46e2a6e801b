"""Joins the outputs of a job's steps and parallel nodes into one log, marked so that each failed step is told apart."""

import re
from collections.abc import Callable, Iterator

from pydantic import TypeAdapter

from app.core.errors import RemoteError
from app.integrations.providers.circleci.payloads import Action, Build, Output

INFRASTRUCTURE_FAILURE = "CircleCI experienced an infrastructure failure."
_OUTPUTS = TypeAdapter(list[Output])
_SHEBANG = re.compile(r"#!.*\n")
_SAYS_IT_FAILED = re.compile(r"Exited with code|Too long with no output")
_LAST_WORDS = 400


def failed_steps(build: Build) -> tuple[str, ...]:
    return tuple(dict.fromkeys(step.name for step in build.steps if any(a.has_failed for a in step.actions)))


def log_parts(build: Build, fetch: Callable[[str], bytes]) -> Iterator[str]:
    """Every node that failed, or else the first. One step's output is in memory at a time."""
    actions = [(step.name, action) for step in build.steps for action in step.actions]
    nodes = sorted({action.index for _, action in actions})
    failed = sorted({action.index for _, action in actions if action.has_failed})
    for node in failed or nodes[:1]:
        if len(nodes) > 1:
            yield f"Parallel node {node}\n"
        for name, action in actions:
            if action.index == node:
                yield from _step(name, action, _outputs(fetch(action.output_url)) if action.output_url else [])


def _step(name: str, action: Action, outputs: list[Output]) -> Iterator[str]:
    text = "".join(output.message for output in outputs)
    # A shebang starts a step with no name, so the heading follows it.
    start = shebang.end() if (shebang := _SHEBANG.match(text)) else 0
    yield f"{text[:start]}##[section]Starting: {' '.join(name.split())}\n"
    yield text[start:]
    if text and not text.endswith("\n"):
        yield "\n"
    if action.truncated or any(output.truncated for output in outputs):
        yield "** Output truncated **\n"
    if action.has_failed and not _SAYS_IT_FAILED.search(text[-_LAST_WORDS:]):
        yield (
            f"##[error]{INFRASTRUCTURE_FAILURE}\n" if action.is_lost else f"Exited with code {action.exit_code or 1}\n"
        )


def _outputs(content: bytes) -> list[Output]:
    try:
        return _OUTPUTS.validate_json(content.decode(errors="replace"))
    except ValueError:
        raise RemoteError("CircleCI sent a step's output that we cannot read") from None
