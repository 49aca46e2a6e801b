"""Asks git which pull request the checked-out branch may belong to."""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from app.core.errors import RemoteError, UserError

_URL = re.compile(
    r"(?:[\w+]+://)?(?:[^/]*@)?(?:ssh\.)?(?P<host>[^/:@]+)(?::\d+/|[:/]/?)(?P<name>[\w-]+/[\w.-]+?)(?:\.git)?/?"
)
# The order in which gh looks for the repository that pull requests are opened in.
_LIKELY_BASES = ("upstream", "github", "origin")
_NAME_IT = "Name the pull request, as OWNER/REPO#NUMBER."
NOT_PUSHED_YET = "The pull request does not have your last push yet (if someone undid it, run `git fetch`)"


@dataclass(frozen=True)
class Checkout:
    # None for an alias of SSH's.
    host: str | None
    # Each OWNER/REPO, the likeliest base first.
    repositories: list[str]
    # As OWNER:BRANCH, which is how GitHub names a pull request's head. Empty if no branch is checked out.
    head: str
    # Known only if `gh pr checkout` noted it.
    pull: int | None
    # The commit that was last pushed, or fetched, as that branch.
    pushed: str

    def find_pull(self, open_pulls: Callable[[str, str], list[int]]) -> tuple[str, int]:
        """`open_pulls` takes a repository and a head."""
        if self.pull:
            return self.repositories[0], self.pull
        if not self.head:
            raise UserError(f"No branch is checked out. {_NAME_IT}")
        for name in self.repositories:
            try:
                numbers = open_pulls(name, self.head)
            except RemoteError as error:
                if error.status != 404:
                    raise
                continue
            if len(numbers) > 1:
                raise UserError(f"{self.head} has the pull requests {', '.join(map(str, numbers))}. {_NAME_IT}")
            if numbers:
                return name, numbers[0]
        places = " or ".join(self.repositories)
        raise UserError(f"No open pull request from {self.head} is visible to you in {places}. {_NAME_IT}")

    def is_ahead_of(self, sha: str) -> bool:
        """Whether a push has replaced this commit. One that we lack is someone else's, and newer than ours."""
        if not self.pushed or not _git("rev-parse", "--quiet", "--verify", "--end-of-options", f"{sha}^{{commit}}"):
            return False
        return _git("merge-base", "--end-of-options", self.pushed, sha) != self.pushed


def read_checkout() -> Checkout:
    if not _git("rev-parse", "--git-dir"):
        raise UserError(f"This folder is not in a git repository. {_NAME_IT}")
    branch = _git("branch", "--show-current")
    tracked, merge = _git("config", f"branch.{branch}.remote"), _git("config", f"branch.{branch}.merge")
    remotes = sorted(_git("remote").split(), key=_likelihood)
    own = _git("config", f"branch.{branch}.pushRemote") or _git("config", "remote.pushDefault")
    # A branch that was started from upstream/main tracks that, and is pushed under its own name, often elsewhere.
    is_its_own = tracked not in ("", ".") and (
        merge == f"refs/heads/{branch}"
        or merge.startswith("refs/pull/")
        or tracked not in remotes
        or _git("config", "push.default") in ("upstream", "tracking")
    )
    if is_its_own:
        own, branch = own or tracked, merge.removeprefix("refs/heads/")
    own = own or ("origin" if "origin" in remotes else next(iter(remotes), ""))
    if not (own and (source := _repository_at(own))):
        raise UserError(f"This branch has no remote on GitHub. {_NAME_IT}")
    pull = re.fullmatch(r"refs/pull/(\d+)/head", merge)
    bases = [found for remote in ([tracked] if pull else remotes) if (found := _repository_at(remote))]
    names = [
        found["name"] for found in (*bases, source) if found["host"] == source["host"] or "." not in source["host"]
    ]
    return Checkout(
        host=source["host"] if "." in source["host"] else None,
        repositories=list(dict.fromkeys(names)),
        head=branch and f"{source['name'].partition('/')[0]}:{branch}",
        pull=int(pull[1]) if pull else None,
        pushed=_git("rev-parse", "--quiet", "--verify", f"refs/remotes/{own}/{branch}"),
    )


def checked_out_commit() -> str:
    return _git("rev-parse", "--quiet", "--verify", "HEAD")


def _likelihood(remote: str) -> tuple[bool, int]:
    """`gh repo set-default` marks the base."""
    is_default = _git("config", f"remote.{remote}.gh-resolved") == "base"
    return not is_default, (*_LIKELY_BASES, remote).index(remote)


def _repository_at(remote: str) -> re.Match[str] | None:
    """`remote` is a name or a URL. This only reads the configuration."""
    return _URL.fullmatch(_git("ls-remote", "--get-url", "--", remote))


def _git(*arguments: str) -> str:
    """Empty if git has no answer."""
    done = subprocess.run(["git", *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else ""
