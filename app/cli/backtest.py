"""`backtest`."""

import json
import logging
from dataclasses import asdict
from datetime import timedelta
from typing import Annotated

import typer

from app.cli.targets import parse_repository, private_copy, project_named, settings_for


def backtest(
    repository: Annotated[str, typer.Argument(metavar="OWNER/REPO", help="A repository, or its URL.")],
    days: Annotated[int, typer.Option(min=1, max=400, help="How far back. GitHub keeps logs for 90 days.")] = 30,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Judge past failures on what was known at the time, and compare that with their reruns. Posts nothing."""
    from app.builds.services import open_services
    from app.cli.backtest_fetch import collect
    from app.cli.backtest_judge import tally, try_commit
    from app.cli.backtest_output import TerminalProgress, describe

    logging.basicConfig(level=logging.WARNING, format="citriage: %(message)s")
    host, name = parse_repository(repository)
    settings = settings_for(host)
    folder = settings.data_dir / "backtests" / name.lower().replace("/", "@")
    with open_services(private_copy(settings, data_dir=folder, shadow=True)) as services:
        project, progress = project_named(services, name), TerminalProgress(services.clock)
        subjects = collect(project, project.now() - timedelta(days=days), progress)
        outcome = tally([t for subject in progress.track(subjects, "Judging") for t in try_commit(project, subject)])
    typer.echo(json.dumps(asdict(outcome)) if as_json else describe(outcome, name, days))
