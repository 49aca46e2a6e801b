"""`pr`."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from app.cli.targets import parse_pull, private_copy, project_named, settings_for
from app.core.errors import RemoteError, UserError


def pr(
    pull: Annotated[str, typer.Argument(metavar="OWNER/REPO#N", help="A pull request, or its URL.")],
    post: Annotated[bool, typer.Option("--post", help="Post the comment, or edit the one that is there.")] = False,
) -> None:
    """Triage an existing pull request with only a token, and print the comment."""
    from app.bot.comment import comment_body, post_now, summary_of
    from app.builds.services import open_services
    from app.worker.triage_now import triage_pull

    logging.basicConfig(level=logging.WARNING, format="citriage: %(message)s")
    with TemporaryDirectory(prefix="citriage-") as folder:
        host, name, number = parse_pull(pull)
        with open_services(private_copy(settings_for(host), data_dir=Path(folder))) as services:
            project = project_named(services, name)
            try:
                assessment = triage_pull(project, number)
            except RemoteError as error:
                if error.status == 404 and f"/pulls/{number}" in str(error):
                    raise UserError(f"{name} has no pull request #{number}.") from None
                raise
            body = comment_body(project, summary_of(project, assessment), with_commands=False)
            typer.echo(body)
            if post:
                typer.echo(f"Posted: {post_now(project, number, body)}", err=True)
