"""`tasks`, `backup` and `restore`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from app.core.errors import UserError
from classifiers.cleaning import printable

tasks_cli = typer.Typer(help="Background work that keeps failing.", no_args_is_help=True)


@tasks_cli.command("list")
def list_tasks(as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False) -> None:
    """List the work whose last run failed, with its error."""
    from app.builds.services import open_services
    from app.core.settings import load_settings
    from app.worker.failed_tasks import failed_work

    with open_services(load_settings()) as services:
        found = failed_work(services)
    for work in found:
        fate = f"next try at {work.next_try_at:%H:%M:%S} UTC" if work.next_try_at else "given up"
        text = f"{work.key} (failures: {work.failures}, {fate})\n  {printable(work.error)}"
        typer.echo(json.dumps(asdict(work), default=str) if as_json else text)
    if not found and not as_json:
        typer.echo("No work is failing.")


@tasks_cli.command("retry")
def retry_tasks(keys: Annotated[list[str] | None, typer.Argument(help="All of it if none is named.")] = None) -> None:
    """Have a worker try failed work again."""
    from app.builds.services import open_services
    from app.core.settings import load_settings
    from app.worker.failed_tasks import retry

    with open_services(load_settings()) as services:
        retried = retry(services, keys)
        typer.echo(f"To be tried again: {len(retried)}")
        if unknown := set(keys or ()) - set(retried):
            raise UserError(f"Not failing, or no such key: {', '.join(sorted(unknown))}")


def backup(file: Annotated[Path, typer.Argument(help="The zip file to create.")]) -> None:
    """Save the database, the logs and the App's credentials in one file. The service may keep running."""
    from app.builds.services import open_services
    from app.core.all_tables import all_tables
    from app.core.settings import load_settings
    from app.worker.backup import back_up

    with open_services(load_settings()) as services:
        rows = back_up(services, file, all_tables())
    typer.echo(f"Saved {sum(rows.values())} rows and {rows['logs']} logs in {file}. Keep it as secret as a password.")


def restore(file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.")]) -> None:
    """Load a backup into an empty database, of either kind."""
    from app.builds.services import open_storage
    from app.core.settings import load_settings
    from app.worker import backup

    settings = load_settings()
    with open_storage(settings) as (database, logs):
        rows = backup.restore(settings, database, logs, file)
    typer.echo(f"Restored {sum(rows.values())} rows and {rows['logs']} logs.")
