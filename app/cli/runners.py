"""`runners`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.targets import parse_repository, project_named
from app.core.errors import UserError

if TYPE_CHECKING:
    from datetime import datetime

    from app.builds.project import Project
    from app.builds.services import Services
    from app.probes.tables import Runner

runners_cli = typer.Typer(help="Manage the tokens of GPU runners.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The runner's name, such as gpu-01.")]
Repositories = Annotated[
    list[str], typer.Option("--repo", metavar="OWNER/REPO", help="A repository that it may work for. Repeatable.")
]


def register(cli: typer.Typer) -> None:
    cli.add_typer(runners_cli, name="runners")


@runners_cli.command()
def add(name: Name, repositories: Repositories) -> None:
    """Print a new runner's token. It is shown only this once."""
    from app.probes.runners import add_runner

    with _services() as services:
        projects = [_project(services, parse_repository(given)[1]) for given in repositories]
        typer.echo(add_runner(services, name, projects))
    typer.echo("On the GPU machine, put it in a file for `citriage-gpu agent --url URL --token-file FILE`.", err=True)


@runners_cli.command("list")
def list_runners(as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False) -> None:
    """Show each runner with its state, machine and repositories."""
    from app.probes.runners import all_runners
    from gpu_probes.models import one_line

    with _services() as services:
        rows = [_describe(runner, names, services.clock.now()) for runner, names in all_runners(services)]
    for row in rows:
        columns = [row["name"], row["state"], row["machine"], ",".join(row["probes"]), ",".join(row["repositories"])]
        typer.echo(json.dumps(row) if as_json else "  ".join(one_line(text or "-", 1000) for text in columns))
    if not rows and not as_json:
        typer.echo("There is no runner yet. Add one with `citriage runners add NAME --repo OWNER/REPO`.", err=True)


@runners_cli.command()
def revoke(name: Name) -> None:
    """Refuse a runner's token from now on."""
    from app.probes.runners import revoke_runner

    with _services() as services:
        revoke_runner(services, name)
    typer.echo(f"Revoked {name}.")


@contextmanager
def _services() -> Iterator["Services"]:
    from app.builds.services import open_services
    from app.core.settings import load_settings

    with open_services(load_settings()) as services:
        yield services


def _project(services: "Services", name: str) -> "Project":
    """A token is tied to GitHub's id, so that it follows a rename and is not inherited with a name."""
    from app.builds.repositories import find_project, is_served

    if not (services.settings.github_token or services.settings.github_app_id):
        raise UserError("Run this with the service's settings: neither CITRIAGE_GITHUB_APP_ID nor a token is set.")
    if not is_served(services, name):
        raise UserError(f"{name} is not served: its owner is not in CITRIAGE_ALLOWED_OWNERS.")
    return find_project(services, name) or project_named(services, name)


def _describe(runner: "Runner", repositories: list[str], now: "datetime") -> dict[str, Any]:
    offer = runner.capabilities
    presence = "online" if runner.is_online(now) else "offline" if runner.seen_at else "new"
    return {
        "name": runner.name,
        "state": "sick" if runner.sick_since else presence,
        "seen_at": runner.seen_at.isoformat() if runner.seen_at else None,
        "machine": offer.environment.label if offer else None,
        "probes": offer.probes if offer else [],
        "ci_runners": offer.ci_runners if offer else [],
        "repositories": repositories,
    }
