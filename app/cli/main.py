"""Every command, in the order of `citriage --help`."""

import typer

from app.cli import doctor, runners, tests
from app.cli.backtest import backtest
from app.cli.classify import classify
from app.cli.errors import ClearErrors
from app.cli.evaluate import evaluate
from app.cli.mcp_server import mcp
from app.cli.operations import backup, restore, tasks_cli
from app.cli.pull import pr
from app.cli.rules import rules_cli
from app.cli.service import demo, serve, worker

cli = typer.Typer(
    cls=ClearErrors,
    help="Says which line broke a CI job, whose problem it is, and how we know.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback's locals may hold tokens.
    pretty_exceptions_enable=False,
)
cli.command()(classify)
cli.command()(pr)
cli.command()(mcp)
cli.command()(backtest)
cli.command()(demo)
cli.command()(serve)
cli.command()(worker)
cli.command()(backup)
cli.command()(restore)
cli.add_typer(tasks_cli, name="tasks")
cli.command()(evaluate)
cli.add_typer(rules_cli, name="rules")
for commands in (doctor, runners, tests):
    commands.register(cli)
