"""Fills in the jobs' parameters. Pure."""

import re

from app.builds.options import PLACEHOLDER, Options
from app.builds.pull_tables import Pull

# git allows `$(...)`, quotes and semicolons in a branch's name, and jobs put their parameters into scripts.
_PLAIN = re.compile(r"\w[\w./+-]*")
_PLAIN_LABEL = re.compile(r"[\w ./+:-]+")


def fault_in(options: Options, pull: Pull) -> str | None:
    used = options.autotester.placeholders
    if "source_repository" in used and not pull.head_repository:
        return "The repository that the pull request comes from has been deleted."
    for name, branch in (("source_branch", pull.head_branch), ("target_branch", pull.base_branch)):
        if name in used and not _PLAIN.fullmatch(branch):
            return f"The {name.replace('_', ' ')}'s name may have only letters, digits and `_./+-`, as scripts get it."
    return None


def parameters_for(options: Options, pull: Pull, target_sha: str, repository: str, web_url: str) -> dict[str, str]:
    # Our own labels come and go, and must not make two rounds differ.
    own = {options.reruns.label.casefold(), options.autotester.automerge_label.casefold()}
    labels = sorted(label for label in pull.labels if label.casefold() not in own and _PLAIN_LABEL.fullmatch(label))
    values = {
        "source_repository": f"{web_url}/{pull.head_repository}",
        "source_branch": pull.head_branch,
        "source_sha": pull.head_sha,
        "target_repository": f"{web_url}/{repository}",
        "target_branch": pull.base_branch,
        "target_sha": target_sha,
        "pull_number": str(pull.number),
        "labels": ",".join(labels),
    }
    templates = options.autotester.parameters
    return {name: PLACEHOLDER.sub(lambda match: values[match[1]], template) for name, template in templates.items()}
