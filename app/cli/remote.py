"""How a CI job or a terminal reaches the service."""

import os
from typing import Annotated, Any

import typer

from app.cli.targets import parse_repository
from app.core.errors import RemoteError, UserError

TOKEN_VARIABLE = "CITRIAGE_UPLOAD_TOKEN"

Server = Annotated[str, typer.Option(metavar="URL", envvar="CITRIAGE_PUBLIC_URL", help="The service's address.")]
Repo = Annotated[str, typer.Option(metavar="OWNER/REPO", envvar="GITHUB_REPOSITORY", help="The GitHub repository.")]


def call(
    method: str, server: str, repo: str, path: str, seconds: float, variable: str = TOKEN_VARIABLE, **content: Any
) -> Any:
    """The route's JSON. `variable` holds the token. Raises UserError or RemoteError."""
    import httpx

    from app.core.http_client import http_client

    if not server or not repo:
        raise UserError("Give the service's address with --server, and the repository with --repo.")
    token = os.environ.get(variable, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise UserError(f"{variable} is not a token.")
    url = f"{server.strip().rstrip('/')}/api/v1/repos/{parse_repository(repo)[1]}/{path}"
    try:
        if (httpx.URL(url).port or 0) > 0xFFFF:
            # The system would take it for another port, and send the token there.
            raise UserError(f"The port in {server} is out of range.")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        with http_client(None) as client:
            response = client.request(
                method, url, headers=headers, timeout=httpx.Timeout(seconds, connect=10), **content
            )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise RemoteError(f"Cannot reach {server}: {error or type(error).__name__}") from None
    status = response.status_code
    try:
        body = response.json()
    except ValueError:
        raise RemoteError(f"{server} answered {status}, and not as citriage would.", status) from None
    if not response.is_success:
        advice = f" Is {variable} set to it?" if status == 401 else ""
        detail = body.get("detail") if isinstance(body, dict) else body
        raise RemoteError(f"{server} answered {status}: {detail}{advice}", status)
    return body
