"""`pr`."""

from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from typing import Annotated

import typer

from app.cli.checkout import NOT_PUSHED_YET, Checkout, checked_out_commit, read_checkout
from app.cli.pull_sources import AskingService, WorkingAlone
from app.cli.rules import complain
from app.cli.targets import parse_pull
from app.core.clock import Clock
from app.core.errors import Postponed, RemoteError, UserError
from app.web.agents.compact_json import Include, Json, as_text

POLL_SECONDS = 15
# Any other outcome is neither the author's fault nor safe to go on from. 2 is for errors.
_EXIT_CODES, _UNDECIDED = {"passed": 0, "excused": 0, "yours": 1}, 3


def pr(
    pull: Annotated[
        str,
        typer.Argument(metavar="[OWNER/REPO#N]", help="A pull request, or its URL. Without one, the branch's own."),
    ] = "",
    post: Annotated[bool, typer.Option("--post", help="Post the comment, or edit the one that is there.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the causes as JSON, in under 2,000 tokens.")] = False,
    every_job: Annotated[bool, typer.Option("--all", help="Print that JSON with every failed job in full.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until CI ends, or a failure is yours.")] = False,
    timeout: Annotated[int, typer.Option(metavar="MINUTES", min=0, max=10_000, help="The longest wait.")] = 120,
    exit_status: Annotated[
        bool,
        typer.Option("--exit-status", help="Exit 0 if CI passed or is excused, 1 if a failure is yours, or else 3."),
    ] = False,
    server: Annotated[
        str, typer.Option(metavar="URL", envvar="CITRIAGE_SERVER", help="Ask this service, with CITRIAGE_TOKEN.")
    ] = "",
) -> None:
    """Triage a pull request, and print the comment."""
    if post and (server or as_json or every_job):
        raise UserError("--post goes with neither --json nor a service, which posts its own comment.")
    include: Include = "jobs" if every_job else "nothing" if as_json else "comment"
    host, name, number = parse_pull(pull) if pull else (None, "", 0)
    checkout = None if pull else read_checkout()
    with ExitStack() as stack:
        source = AskingService(server) if server else WorkingAlone(stack, checkout.host if checkout else host)
        if checkout:
            name, number = checkout.find_pull(source.open_pulls)
        look = partial(_look, source, name, number, include, checkout)
        report = _wait(look, timedelta(minutes=timeout)) if wait else look()
        typer.echo(report["untrusted_comment"] if include == "comment" else as_text(report))
        if post and isinstance(source, WorkingAlone):
            typer.echo(f"Posted: {source.post(name, number, report['untrusted_comment'])}", err=True)
    if checkout and (local := checked_out_commit()) != report["commit"]:
        complain(f"This is about commit {report['commit'][:7]}, and you have {local[:7]} checked out.")
    if exit_status:
        code = _EXIT_CODES.get(report["outcome"], _UNDECIDED)
        if code == _UNDECIDED:
            complain(f"Undecided: {_progress(report)}")
        raise typer.Exit(code)


def _look(
    source: AskingService | WorkingAlone, name: str, number: int, include: Include, checkout: Checkout | None
) -> Json:
    report = source.report(name, number, include)
    if checkout and checkout.is_ahead_of(report["commit"]):
        raise Postponed(NOT_PUSHED_YET, POLL_SECONDS)
    return report


def _wait(look: Callable[[], Json], patience: timedelta) -> Json:
    """Once there has been an answer, an outage or a restart of the service is waited out."""
    clock, said = Clock(), ""
    deadline = clock.now() + patience
    while True:
        is_last, seconds = clock.now() >= deadline, float(POLL_SECONDS)
        try:
            report = look()
            if report["outcome"] != "pending" or is_last:
                return report
            news = _progress(report)
        except (Postponed, RemoteError) as error:
            if is_last or (isinstance(error, RemoteError) and (error.is_refusal or not said)):
                raise
            news, seconds = str(error), max(seconds, getattr(error, "seconds", 0))
        if news != said:
            complain(f"Waiting: {(said := news)}")
        clock.sleep(max(0, min(seconds, (deadline - clock.now()).total_seconds())))


def _progress(report: Json) -> str:
    counts = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in report["jobs"].items())
    return f"{report['summary']}. Jobs: {counts or 'none yet'}."
