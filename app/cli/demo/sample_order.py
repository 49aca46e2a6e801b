"""Which samples `citriage demo` plays. Each gets the repository, and a function that waits for the service."""

from collections.abc import Callable, Sequence

from app.cli.demo.flaky_samples import play_flaky_pull
from app.cli.demo.github.people import PullRequest, Repo
from app.cli.demo.history import play_month
from app.cli.demo.samples import play_samples

# It returns the pull requests whose comments are to be printed, if any.
Sample = Callable[[Repo, Callable[[], None]], Sequence[PullRequest] | None]

# Played first, quickly and in shadow mode, and only when the dashboard will be looked at.
PAST: tuple[Sample, ...] = (play_month, play_flaky_pull)
# Played against the running service.
PRESENT: tuple[Sample, ...] = (play_samples,)
