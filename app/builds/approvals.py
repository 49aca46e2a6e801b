"""Who stands behind a commit. Always asked of GitHub, so that a withdrawn right or approval counts at once."""

from app.builds.project import Project
from app.builds.pull_tables import Pull
from app.integrations.github.payloads import Review

# A review that only comments leaves its author's earlier one standing.
_DECISIVE = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


def approving_writer(project: Project, number: int, sha: str) -> str | None:
    """A writer whose latest review approves exactly this commit."""
    latest = _latest_reviews(project, number)
    approvers = [login for login, review in latest.items() if (review.state, review.commit_id) == ("APPROVED", sha)]
    return next((login for login in approvers if project.api.can_write(login)), None)


def objecting_writer(project: Project, number: int) -> str | None:
    """A writer whose latest review, of any commit, asks for changes."""
    latest = _latest_reviews(project, number)
    objectors = [login for login, review in latest.items() if review.state == "CHANGES_REQUESTED"]
    return next((login for login in objectors if project.api.can_write(login)), None)


def vouching_writer(project: Project, pull: Pull, sha: str) -> str | None:
    """The writer on whose word this commit's code may run on the project's machines."""
    # A writer can open a PR from a stranger's fork, to which the stranger can then push.
    is_own_branch = pull.head_repository_id == project.id or pull.head_owner.lower() == pull.author.lower()
    if is_own_branch and project.api.can_write(pull.author):
        return pull.author
    return approving_writer(project, pull.number, sha)


def _latest_reviews(project: Project, number: int) -> dict[str, Review]:
    return {review.user.login: review for review in project.api.reviews(number) if review.state in _DECISIVE}
