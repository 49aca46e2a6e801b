"""`serve`, `worker` and `demo`."""

from typing import Annotated

import typer

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")]


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    poll: Annotated[
        bool, typer.Option("--poll", help="Ask GitHub for news, so that no inbound port is needed.")
    ] = False,
) -> None:
    """Migrate the database, then run the API and a worker."""
    from app.core.settings import load_settings
    from app.web import server

    server.serve(load_settings(poll=True) if poll else load_settings(), host, port)


def worker(
    host: Host = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Serve /healthz and /readyz here.")] = None,
) -> None:
    """Run a further worker on the same database."""
    from app.core.settings import load_settings
    from app.web import server

    server.work(load_settings(), host, port)


def demo(
    port: Port = 8000,
    once: Annotated[bool, typer.Option("--once", help="Stop after printing the comments.")] = False,
) -> None:
    """Run the service against a GitHub stand-in with sample pull requests. Needs no account and no network."""
    from app.cli.demo.running import run_demo

    run_demo(port, stay=not once)
