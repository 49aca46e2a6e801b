"""`citriage gate`: the CI step that lets quarantined failures through."""

from typing import Annotated, Any

import typer

from app.cli.local_reports import Reports, report_files, say
from app.cli.remote import Repo, Server, call
from app.cli.rules import complain
from app.core.errors import UserError

_LISTED = 50


def gate(
    reports: Reports,
    server: Server = "",
    repo: Repo = "",
    status: Annotated[
        int, typer.Option(metavar="CODE", help="The test command's exit code, so that a crash is not taken for a pass.")
    ] = 0,
    failure_code: Annotated[
        list[int] | None,
        typer.Option(metavar="CODE", help="An exit code that means failed tests, instead of 1 and 8. Repeatable."),
    ] = None,
) -> None:
    """Exit 0 only if every failed test is quarantined, 1 if one is not, and 2 if that cannot be told."""
    from app.flaky_tests.gate import FAILURE_CODES, blocking, doubts
    from classifiers.reports.results import read_results

    results = read_results(report_files(reports))
    if reasons := doubts(results, status, failure_code or FAILURE_CODES):
        for reason in reasons[:_LISTED]:
            complain(reason)
        raise typer.Exit(2)
    held = _quarantine(server, repo) if results.failed else {}
    blockers = blocking(results, {test: entry["signatures"] for test, entry in held.items()})
    for test in sorted(set(results.failed) - set(blockers))[:_LISTED]:
        say(f"Quarantined until {held[test]['expires_at'][:10]}: {results.tests[test][0]} ({held[test]['reason']})")
    for test in blockers[:_LISTED]:
        say(f"Failed{' in a way that its quarantine does not cover' if test in held else ''}: {results.tests[test][0]}")
    say(f"Tests: {len(results.tests)}. Failed: {len(results.failed)}. Not quarantined: {len(blockers)}.")
    if blockers:
        raise typer.Exit(1)


def _quarantine(server: str, repo: str) -> dict[str, dict[str, Any]]:
    entries = call("GET", server, repo, "quarantine", 30)
    fields = {"id", "signatures", "reason", "expires_at"}
    if not isinstance(entries, list) or not all(isinstance(e, dict) and fields <= e.keys() for e in entries):
        raise UserError(f"{server} did not answer with a list of quarantined tests.")
    return {entry["id"]: entry for entry in entries}
