"""Agents that use the SDK's own client, and the people whose tokens they hold."""

import json
import re
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager

from anyio.from_thread import start_blocking_portal

from tests.web.browsing import signed_in


class Agent:
    def __init__(self, portal, client, defaults):
        self.portal, self.client, self.defaults = portal, client, defaults

    def result(self, tool, **arguments):
        defaults = {} if tool == "classify_log" else self.defaults
        return self.portal.call(self.client.call_tool, tool, defaults | arguments)

    def text(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert not result.is_error, result.content
        (block,) = result.content
        assert result.structured_content is None
        return block.text

    def ask(self, tool, **arguments):
        return json.loads(self.text(tool, **arguments))

    def refusal(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error, result.content
        return result.content[0].text

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}


@contextmanager
def connected(client, **defaults):
    # A failed assertion is kept from the client, which would bury it in exception groups.
    with start_blocking_portal() as portal, closing(ExitStack()) as stack:
        yield Agent(portal, stack.enter_context(portal.wrap_async_context_manager(client)), defaults)


def over_http(world, token, repo, mode="auto", listening=False):
    """Unless the world is `listening`, the requests reach the application with no socket."""
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    @asynccontextmanager
    async def client():
        transport = None if listening else httpx2.ASGITransport(world.client.app)
        async with (
            httpx2.AsyncClient(headers=bearer(token), transport=transport, trust_env=False) as http,
            Client(streamable_http_client(f"{world.settings.public_url}/mcp", http_client=http), mode=mode) as opened,
        ):
            yield opened

    return connected(client(), repository=repo.state.full_name)


def token_of(world, login, **fields):
    page = signed_in(world, login).post("/tokens", name="laptop", days="30", **fields)
    return re.search(r"citriage_personal_[\w-]+", page.text)[0]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def trusted_part(answer):
    if isinstance(answer, dict):
        return {key: trusted_part(value) for key, value in answer.items() if not key.startswith("untrusted")}
    return list(map(trusted_part, answer)) if isinstance(answer, list) else answer
