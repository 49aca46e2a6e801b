"""`doctor`."""

import typer

_MARKS = {"ok": ("ok", "green"), "warning": ("note", "yellow"), "broken": ("FIX", "red")}


def register(cli: typer.Typer) -> None:
    cli.command()(doctor)


def doctor() -> None:
    """Check the credentials, permissions, events, last delivery and model. Exits 1 if there is something to fix."""
    from app.builds.services import open_services
    from app.core.settings import load_settings
    from app.web.health_checks import Health, check_model, check_up
    from classifiers.cleaning import printable

    with open_services(load_settings()) as services:
        checks = [*check_up(services), *check_model(services.settings)]
    width = max(len(check.name) for check in checks)
    for check in checks:
        mark, colour = _MARKS[check.health]
        typer.echo(f"{typer.style(mark.ljust(4), colour)}  {check.name:{width}}  {printable(check.found)}")
        for line in filter(None, (check.fix, check.url)):
            typer.echo(" " * (width + 8) + printable(line))
    if any(check.health == Health.BROKEN for check in checks):
        raise typer.Exit(1)
