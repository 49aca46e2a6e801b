"""`citriage tests parse` and `tests flaky`, which need no service."""

import glob
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.rules import complain
from classifiers.cleaning import printable

if TYPE_CHECKING:
    from app.flaky_tests.repeats import Ranking, Tally

Reports = Annotated[
    list[str], typer.Argument(metavar="REPORT...", help="JUnit XML: files, folders, zip archives or patterns.")
]
AsJson = Annotated[bool, typer.Option("--json", help="One JSON object a line.")]


def parse(reports: Reports, as_json: AsJson = False) -> None:
    """Count the results in each report. Exits 2 if one cannot be read."""
    from classifiers.reports.files import read_path
    from classifiers.reports.models import ReportError

    unread = False
    for path, given in report_files(reports):
        for name, report in read_path(path, given):
            if isinstance(report, ReportError):
                unread = True
                complain(f"{name}: {report}")
                if as_json:
                    print(json.dumps({"file": name, "error": str(report)}))
            elif as_json:
                print(json.dumps({"file": name, **report.counts()}))
            else:
                say(f"{name}: " + ", ".join(f"{count} {what}" for what, count in report.counts().items()))
    if unread:
        raise typer.Exit(2)


def flaky(reports: Reports, as_json: AsJson = False) -> None:
    """Rank the tests that both failed and passed in repeated runs of the same code."""
    from app.flaky_tests.repeats import Repeats
    from classifiers.reports.files import read_path
    from classifiers.reports.models import ReportError

    repeats, unread, seen = Repeats(), False, set()
    for path, given in report_files(reports):
        for name, report in read_path(path, given):
            if isinstance(report, ReportError):
                unread = True
                complain(f"{name}: {report}")
            elif (place := Path(name).resolve()) not in seen:
                seen.add(place)
                repeats.add(report)
    ranking = repeats.rank()
    if ranking.left_out:
        complain(f"reports left out because most of their tests failed: {ranking.left_out}")
    if as_json:
        for tally in ranking.flaky:
            print(json.dumps(_facts(tally)))
        for tally in ranking.broken:
            complain(f"fails every time: {tally.name}")
    else:
        _print_ranking(ranking)
    if unread:
        raise typer.Exit(2)


def report_files(names: list[str]) -> Iterator[tuple[Path, str]]:
    """Patterns are expanded here too, as Windows' shells leave that to the command."""
    for given in names:
        matches = [] if Path(given).exists() else sorted(glob.glob(given, recursive=True))  # noqa: PTH207
        for name in matches or [given]:
            yield Path("/dev/stdin" if name == "-" else name), name


def say(line: str) -> None:
    typer.echo(printable(line).encode(errors="replace"))


def _facts(tally: "Tally") -> dict[str, object]:
    from app.flaky_tests.rates import interval, passes_to_recover

    return {
        "test": tally.name,
        "runs": tally.runs,
        "failures": tally.failures,
        "rate": tally.rate,
        "interval": interval(tally.failures, tally.runs),
        "passes_to_recover": passes_to_recover(tally.rate),
        "messages": [message for message, _ in tally.ways[:5]],
    }


def _print_ranking(ranking: "Ranking") -> None:
    from app.flaky_tests.rates import interval, passes_to_recover

    for tally in ranking.flaky:
        low, high = interval(tally.failures, tally.runs)
        say(tally.name)
        say(f"  failed {tally.failures} of {tally.runs} runs: {tally.rate:.2%} (95% interval {low:.2%} to {high:.2%})")
        _print_ways(tally)
        say(f"  {passes_to_recover(tally.rate)} passes in a row would show that it is fixed")
    for tally in ranking.broken:
        say(tally.name)
        say(f"  fails every time: {tally.failures} of {tally.runs} runs")
        _print_ways(tally)
    say(f"Flaky: {len(ranking.flaky)} of {ranking.tests} tests. Failing every time: {len(ranking.broken)}.")


def _print_ways(tally: "Tally") -> None:
    for message, count in tally.ways[:3]:
        say(f"  {count} x {' '.join(message.split())[:160]}")
