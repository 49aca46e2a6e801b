"""`mcp`."""


def mcp() -> None:
    """Answer a coding agent over standard input, with the Model Context Protocol. Needs no service."""
    from app.cli.alone import Alone
    from app.web.agents.tools import create_server

    with Alone() as alone:
        create_server(lambda _: alone).run("stdio")
