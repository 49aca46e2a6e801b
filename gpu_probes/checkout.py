"""A commit in a temporary folder, whose code runs only inside the operator's wrapper."""

import os
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gpu_probes import git, process
from gpu_probes.budget import UNLIMITED, Budget
from gpu_probes.experiment import CannotTellError
from gpu_probes.models import Check
from gpu_probes.policy import Policy

CHECKOUT_PLACEHOLDER = "{checkout}"
_WRAPPER_SECONDS = 120
_CLEANUP_SECONDS = 30
_VERSION_SECONDS = 30
# What a wrapper and a CUDA program need to start. Nothing else is passed on.
_PASSED_VARIABLES = (
    "PATH",
    "HOME",
    "LANG",
    "LC_ALL",
    "LD_LIBRARY_PATH",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_VISIBLE_DEVICES",
    "DOCKER_HOST",
    "XDG_RUNTIME_DIR",
)


def output_check(name: str, finished: process.Finished) -> Check:
    return Check(name, False, finished.output[-2000:])


@dataclass(frozen=True)
class Checkout:
    folder: Path
    wrapper: Sequence[str]

    def run(self, command: Sequence[str], seconds: float) -> process.Finished:
        wrapper = [word.replace(CHECKOUT_PLACEHOLDER, str(self.folder)) for word in self.wrapper]
        env = {name: os.environ[name] for name in _PASSED_VARIABLES if name in os.environ}
        try:
            finished = process.run([*wrapper, *command], seconds=seconds, cwd=self.folder, env=env)
        except OSError as error:
            raise CannotTellError("The replay wrapper did not start", Check("wrapper", False, str(error))) from None
        # A failure's signature has its file's path, which must be the same as in the job's log.
        return replace(finished, output=finished.output.replace(f"{self.folder}/", "./"))


@contextmanager
def checked_out(clone_url: str, sha: str, side: str, policy: Policy, budget: Budget = UNLIMITED) -> Iterator[Checkout]:
    with tempfile.TemporaryDirectory(prefix="replay-", ignore_cleanup_errors=True) as parent:
        # The wrapper may be another user, who has to get in. Others cannot list the parent to learn the name.
        Path(parent).chmod(0o711)
        checkout = Checkout(Path(parent, secrets.token_hex(8)).resolve(), policy.replay_wrapper)
        checkout.folder.mkdir()
        # Until git is done, nobody else may write: git obeys what it finds in `.git`.
        checkout.folder.chmod(0o755)
        # While the folder is empty, so that nothing in the repository can stand in for `test`.
        _try_wrapper(checkout, policy.token_paths)
        git.check_out(checkout.folder, clone_url, sha, side, budget)
        try:
            yield checkout
        finally:
            # What the wrapper's user made, only that user can remove.
            with suppress(CannotTellError):
                checkout.run(["find", ".", "-mindepth", "1", "-delete"], _CLEANUP_SECONDS)


def wrapper_has(program: str, policy: Policy) -> bool:
    """Asked in an empty folder, so that no repository can stand in for the program."""
    with tempfile.TemporaryDirectory(prefix="replay-") as folder:
        Path(folder).chmod(0o755)
        return Checkout(Path(folder), policy.replay_wrapper).run([program, "--version"], _VERSION_SECONDS).status == 0


def _try_wrapper(checkout: Checkout, token_paths: Sequence[str]) -> None:
    trials = [
        (["test", "a b;", "=", "a b;"], 0, "does not run a command with its arguments intact"),
        (["test", "a", "=", "b"], 1, "does not pass on a command's exit status"),
        *((["test", "-r", path], 1, "does not hide the runner's token") for path in token_paths),
    ]
    for command, status, fault in trials:
        finished = checkout.run(command, _WRAPPER_SECONDS)
        if finished.status != status:
            raise CannotTellError(f"The replay wrapper {fault}", output_check("wrapper", finished))
