"""Between Jenkins's addresses and its names for jobs, such as `folder/repo/feature%2Fx`. Pure."""

import re
from urllib.parse import quote, unquote

from app.integrations.providers.remote import path_below

_CLASSIC = re.compile(r"(?P<jobs>(?:/(?:job|view)/[^/]+)+)/(?P<number>[0-9]{1,9})(?:/.*)?")
_BLUE_OCEAN = re.compile(
    r"/blue/organizations/[^/]+/(?P<pipeline>[^/]+)/detail/(?P<detail>[^/]+)/(?P<number>[0-9]{1,9})(?:/.*)?"
)
_STEP = re.compile(r"/(job|view)/([^/]+)")
# Jenkins allows none of these in a name, and each could lead a request elsewhere.
_UNSAFE = re.compile(r"^\.{0,2}$|[/\\;?#\x00-\x1f]")


def build_at(root: str, link: str) -> tuple[str, int] | None:
    """The job and the build number that a link names."""
    path = path_below(root, link) or ""
    if match := _BLUE_OCEAN.fullmatch(path):
        names = unquote(match["pipeline"]).split("/")
        branch = unquote(match["detail"]).replace("/", "%2F")
        # A plain job's own name stands where a multibranch project has the branch.
        names += [] if branch == names[-1] else [branch]
    elif match := _CLASSIC.fullmatch(path):
        names = _names(match["jobs"])
    else:
        return None
    return ("/".join(names), int(match["number"])) if names and not any(map(_UNSAFE.search, names)) else None


def job_at(url: str) -> str:
    """For an address in Jenkins's own reply, whose root may not be the one that we reach it by."""
    return "/".join(_names(url))


def is_job_name(job: str) -> bool:
    return not any(map(_UNSAFE.search, job.split("/")))


def path_of(job: str, number: int | None = None) -> str:
    return "".join(f"/job/{quote(name, safe='')}" for name in job.split("/")) + (f"/{number}" if number else "")


def _names(path: str) -> list[str]:
    return [unquote(name) for kind, name in _STEP.findall(path) if kind == "job"]
