"""Turns an expected failure into one line and exit code 2."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from app.core.errors import Postponed, RemoteError, UserError


@contextmanager
def clear_errors() -> Iterator[None]:
    try:
        yield
    except (UserError, RemoteError, Postponed) as error:
        advice = f"; try again in {error.seconds:.0f} s" if isinstance(error, Postponed) else ""
        typer.echo(f"citriage: {error}{advice}", err=True)
        raise typer.Exit(2) from None
