"""Fetches from a repository with the operator's credentials; so no hook, submodule or LFS server is involved."""

import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO

from gpu_probes import process
from gpu_probes.budget import UNLIMITED, Budget
from gpu_probes.experiment import CannotTellError
from gpu_probes.models import Check

_GIT = ("git", "-c", f"core.hooksPath={os.devnull}")
_INIT = (*_GIT, "init", "--quiet", "--template=")
_FETCH = (*_GIT, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
_GIT_SECONDS = 600


def check_out(folder: Path, clone_url: str, sha: str, side: str, budget: Budget) -> None:
    commands = (
        _INIT,
        [*_FETCH, "--depth=1", "--", clone_url, sha],
        [*_GIT, "checkout", "--quiet", "--detach", "--no-recurse-submodules", sha],
        ["chmod", "-R", "a+rwX", "."],
    )
    _run(commands, folder, f"The {side} commit {sha[:7]} could not be checked out", f"checkout of the {side}", budget)


def first_parents(clone_url: str, head: str, count: int, budget: Budget) -> list[str]:
    """The head and its first parents, newest first, up to `count` commits."""
    commands = (
        [*_INIT, "--bare"],
        # Commits without their files. A server that cannot filter sends those too.
        [*_FETCH, f"--depth={count}", "--filter=tree:0", "--", clone_url, head],
        [*_GIT, "rev-list", "--first-parent", f"--max-count={count}", head],
    )
    failure = f"The head commit {head[:7]} could not be fetched; a force-push may have removed it"
    with tempfile.TemporaryDirectory(prefix="history-") as folder:
        output = _run(commands, Path(folder), failure, "history of the head", budget)
    return re.findall(r"(?m)^[0-9a-f]{40,64}$", output)


def fetch_file(clone_url: str, sha: str, logged: str, folder: Path) -> Path:
    """Copies the file that a log names into the folder. Nothing is checked out, so no link is followed."""
    fetch = [*_FETCH, "--depth=1", "--filter=blob:none", "--", clone_url, sha]
    failure, listing = f"commit {sha[:7]} could not be fetched", folder / "listing"
    _run(([*_INIT, "--bare"], fetch), folder, failure, "fetch")
    with listing.open("wb") as names:
        _run([[*_GIT, "ls-tree", "-r", "-z", "--name-only", sha]], folder, failure, "listing", stdout=names)
    path = path_meant(logged, listing.read_text(errors="replace").split("\0"))
    copy = folder / PurePosixPath(path).name
    with copy.open("wb") as content:
        _run([[*_GIT, "cat-file", "blob", f"{sha}:{path}"]], folder, failure, "file", stdout=content)
    return copy


def path_meant(logged: str, paths: Iterable[str]) -> str:
    """A log has the file under the CI machine's folders, or by its name alone, or after a dash in a test's name."""

    def shared_ending(path: str) -> int:
        pairs = zip(reversed(logged.split("/")), reversed(path.split("/")), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    names = {path: path.rpartition("/")[2] for path in paths}
    alike = [path for path, name in names.items() if name and f"/{logged}".endswith((f"/{name}", f"-{name}"))]
    longest = max(map(shared_ending, alike), default=0)
    best = [path for path in alike if shared_ending(path) == longest]
    if len(best) != 1:
        raise CannotTellError(f"the commit has {'several files' if best else 'no file'} of that name")
    return best[0]


def _run(
    commands: Sequence[Sequence[str]],
    folder: Path,
    failure: str,
    check: str,
    budget: Budget = UNLIMITED,
    stdout: IO[bytes] | None = None,
) -> str:
    """Returns the last one's output."""
    env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
    for command in commands:
        try:
            seconds = min(_GIT_SECONDS, budget.left())
            finished = process.run(command, seconds=seconds, cwd=folder, env=env, stdout=stdout)
        except OSError as error:
            finished = process.Finished(None, str(error))
        if finished.status is None:
            budget.left()
        if finished.status != 0:
            raise CannotTellError(failure, Check(check, False, finished.output[-2000:]))
    return finished.output
