"""`citriage tests`, `gate` and `upload`."""

from typing import Annotated

import typer

from app.cli.gate import gate
from app.cli.local_reports import flaky, parse
from app.cli.targets import parse_repository, project_named
from app.cli.upload import upload


def register(cli: typer.Typer) -> None:
    tests = typer.Typer(help="Read test reports, and find flaky tests.", no_args_is_help=True)
    for command in (parse, flaky, token):
        tests.command()(command)
    cli.add_typer(tests, name="tests")
    cli.command()(gate)
    cli.command()(upload)


def token(
    repository: Annotated[str, typer.Argument(metavar="OWNER/REPO")],
    trusted: Annotated[
        bool, typer.Option("--trusted", help="It may report a branch's own runs. Keep it from pull requests' jobs.")
    ] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Only end the current one.")] = False,
) -> None:
    """Print a new token for `upload` and `gate`, which replaces the last of its kind. Run it beside the service."""
    from app.builds.repositories import find_project, is_served
    from app.builds.services import open_services
    from app.core.errors import UserError
    from app.core.settings import load_settings
    from app.flaky_tests.uploads import issue_token, revoke_token

    with open_services(load_settings()) as services:
        _, name = parse_repository(repository)
        if not is_served(services, name):
            raise UserError(f"The owner of {name} is not in CITRIAGE_ALLOWED_OWNERS.")
        project = find_project(services, name) or project_named(services, name)
        if revoke:
            revoke_token(project, trusted)
        else:
            typer.echo(issue_token(project, trusted))
