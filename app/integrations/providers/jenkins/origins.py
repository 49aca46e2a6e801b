"""Whose build it is, what it tested, and where. Any writer can set a status, so its link proves nothing. Pure."""

import hashlib
import json
import re
from dataclasses import dataclass
from urllib.parse import unquote

from app.integrations.providers.interface import NotOurs, State
from app.integrations.providers.jenkins.payloads import Build, Revision
from app.integrations.providers.remote import repository_of

_PULL_JOB = re.compile(r"/PR-([0-9]{1,9})(?:-merge|-head)?$")
_LOG_START = 256 << 10
# The API does not give the base of a merge. Jenkins prints it before any of the pull request's code runs.
_MERGE = re.compile(
    r"Obtained \S+ from (?P<head>\w{40})\+(?P<base>\w{40})"
    r"|Merging \S+ commit (?P<base2>\w{40}) into PR head commit (?P<head2>\w{40})"
)
# Each `node` step prints this, after a time stamp or a parallel branch's name where those are turned on.
_NODE = re.compile(r"^(?:\[[^]\n]{1,200}\] ){0,2}Running on (.{1,200}?) in (?:/|\\\\|[A-Za-z]:)", re.MULTILINE)
_REMOTE_BRANCH = re.compile(r"(?:refs/remotes/)?origin/(.+)")


@dataclass(frozen=True)
class Origin:
    # The same on every branch of a multibranch project.
    project: str
    event: str
    branch: str = ""
    pull_number: int | None = None
    base_sha: str | None = None
    # Equal for two builds only if they tested the same commits with the same parameters.
    code: str | None = None


def pull_number(job: str) -> int | None:
    match = _PULL_JOB.search(job)
    return int(match[1]) if match else None


def is_multibranch(job: str, build: Build) -> bool:
    return pull_number(job) is not None or ("/" in job and _revision(build) is not None)


def check_repository(job: str, build: Build, pages: list[str], repository: str) -> None:
    """`pages` are where a multibranch job says that its branch is on GitHub."""
    remotes = {repository_of(url) for action in build.actions for url in action.remote_urls}
    if pages:
        is_ours = {repository_of(page) for page in pages} == {repository}
    elif remotes:
        # Another project's build may check this repository out as a dependency.
        is_ours = remotes == {repository}
    else:
        is_ours = is_multibranch(job, build) and job.split("/")[-2].lower() == repository.partition("/")[2]
    if not is_ours:
        raise NotOurs("Jenkins does not show the build to be this repository's alone")


def check_commit(job: str, build: Build, sha: str) -> None:
    if revision := _revision(build):
        is_ours = sha in (revision.hash, revision.pull_hash)
    elif checkouts := _checkouts(build):
        is_ours = sha in checkouts or sha in build.parameters.values()
    else:
        failed_before_checkout = pull_number(job) is not None and build.state != State.PASSED
        is_ours = failed_before_checkout or sha in build.parameters.values()
    if not is_ours:
        raise NotOurs("Jenkins does not show the build to be of this commit")


def commit_of(build: Build) -> str | None:
    """None if it checked out several, or none."""
    if revision := _revision(build):
        return revision.pull_hash or revision.hash
    checkouts = _checkouts(build)
    return checkouts[0] if len(checkouts) == 1 else None


def origin_of(job: str, build: Build, sha: str, log: str) -> Origin:
    checkouts, number = _checkouts(build), pull_number(job)
    project = job.rpartition("/")[0] if is_multibranch(job, build) else job
    if number is not None:
        if base := _merged_base(log[:_LOG_START], sha):
            return Origin(project, "pull_request", "", number, base, _digest(build, [sha, base]))
        if sha in checkouts:
            return Origin(project, "pull_request_head", "", number, code=_digest(build, checkouts))
        return Origin(project, "pull_request", pull_number=number)
    if is_multibranch(job, build):
        return Origin(project, "push", unquote(job.rpartition("/")[2]), code=_digest(build, [sha]))
    if build.parameters:
        # Its script may merge whatever a parameter names, and a branch moves.
        return Origin(project, "build")
    branch = _checked_out_branch(build, sha)
    return Origin(project, "push" if branch else "build", branch, code=_digest(build, checkouts))


def only_node(log: str) -> str:
    """Where a Pipeline ran. If it used several nodes, nothing says which one failed."""
    nodes = set(_NODE.findall(log))
    return nodes.pop() if len(nodes) == 1 else ""


def _revision(build: Build) -> Revision | None:
    revisions = (action.revision for action in build.actions if action.revision)
    return next((revision for revision in revisions if revision.hash or revision.pull_hash), None)


def _checkouts(build: Build) -> list[str]:
    return sorted({action.last_built_revision.sha for action in build.actions if action.last_built_revision})


def _checked_out_branch(build: Build, sha: str) -> str:
    checkouts = (action.last_built_revision for action in build.actions if action.last_built_revision)
    names = (branch.name for checkout in checkouts if checkout.sha == sha for branch in checkout.branch)
    return next((match[1] for name in names if (match := _REMOTE_BRANCH.fullmatch(name))), "")


def _merged_base(log_start: str, sha: str) -> str | None:
    match = _MERGE.search(log_start)
    return (match["base"] or match["base2"]) if match and sha in (match["head"], match["head2"]) else None


def _digest(build: Build, commits: list[str]) -> str | None:
    if build.has_file_parameter:
        return None
    return hashlib.sha256(json.dumps([commits, build.parameters], sort_keys=True).encode()).hexdigest()[:16]
