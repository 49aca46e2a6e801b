"""Shows a backtest's progress on standard error, and its outcome as text."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.progress import track

from app.cli.backtest_fetch import T
from app.cli.backtest_judge import Outcome, Sequel
from app.core.clock import Clock
from classifiers.cleaning import printable

WIDTH = 110


class TerminalProgress:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._console = Console(stderr=True, markup=False, highlight=False)

    def track(self, items: Sequence[T], description: str) -> Iterable[T]:
        return track(items, f"{description} ({len(items)})".ljust(32), console=self._console) if items else ()

    def wait(self, reason: str, seconds: float) -> None:
        self._console.print(f"{reason}. Waiting {seconds:.0f} s; you may also stop now and resume later.")
        self._clock.sleep(seconds)


def describe(outcome: Outcome, name: str, days: int) -> str:
    if not outcome.failed_jobs:
        return f"No job failed on a pull request of {name} in the last {days} days."
    heading = f"{name}, last {days} days: {outcome.failed_jobs} failed jobs on pull requests"
    hours = (
        f"CI hours lost: {outcome.hours_lost:.1f} of the {outcome.hours_failed:.1f} in failed jobs"
        " (excused, or passed on rerun)"
    )
    parts = [[heading], _table(outcome), _wrong_excuses(outcome), _causes(outcome), [hours]]
    return "\n\n".join("\n".join(map(printable, part)) for part in parts)


def _table(outcome: Outcome) -> Iterator[str]:
    yield f"{'Verdict at the time':20}{'Jobs':>7}{'Passed on rerun':>18}{'Failed again':>15}{'Not rerun':>12}"
    for verdict, counts in outcome.sequels.items():
        passed, again, never = (counts[sequel] for sequel in Sequel)
        yield f"{verdict:20}{passed + again + never:7}{passed:18}{again:15}{never:12}"


def _wrong_excuses(outcome: Outcome) -> Iterator[str]:
    yield f"Wrong excuses: {len(outcome.wrong_excuses) or 'none that a rerun or later evidence showed'}"
    for trial in outcome.wrong_excuses:
        yield f"  #{trial.pull_number} {trial.job}: called {trial.verdict}, now {trial.verdict_now}"
        yield from (f"    {trial.text[:WIDTH]}", f"    {trial.url}")


def _causes(outcome: Outcome) -> Iterator[str]:
    yield "Top causes, by CI time:"
    for cause in outcome.top_causes:
        yield f"  {cause.hours:.1f} h, jobs: {cause.jobs}, PRs: {cause.pulls}. {cause.title}"
        yield from (f"    {cause.text[:WIDTH]}", f"    {cause.url}")
