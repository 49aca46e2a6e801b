"""Turns a fault of the input, the network or the disk into one line and exit code 2, for every command."""

import sys
from typing import Any

import typer
from typer.core import TyperGroup

from app.core.errors import Postponed, RemoteError, UserError


class ClearErrors(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if (cause := _cause(error)) is None:
                raise
            typer.echo(f"citriage: {cause}", err=True)
            raise typer.Exit(2) from None


def _cause(error: Exception) -> str | None:
    """None for a bug of ours, whose traceback is wanted, and for what Typer handles itself."""
    if isinstance(error, Postponed):
        return f"{error}; try again in {error.seconds:.0f} s"
    if isinstance(error, UserError | RemoteError):
        return str(error)
    if isinstance(error, UnicodeError):
        return f"An argument or a setting is not valid text: {error}"
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    # Importing SQLAlchemy would slow down the commands that use no database.
    if (errors := sys.modules.get("sqlalchemy.exc")) and isinstance(error, errors.OperationalError):
        return f"The database failed: {error.orig}"
    return None
