"""The official MCP client, in the place of a model."""

import contextlib
import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from emerge_site.cli.client import DaemonClient
from journal.errors import EmergeError

Reply = dict[str, Any]

_TIMEOUT_S = 120


@dataclass(frozen=True)
class Agent:
    portal: BlockingPortal
    client: Client

    def attempt(self, tool: str, **arguments: object) -> Reply:
        """The reply, whether or not it is an error."""
        try:
            result = self.portal.call(functools.partial(self.client.call_tool, tool, arguments))
        except MCPError as error:
            raise EmergeError(f"The demo's daemon gave no answer to {tool}: {error}") from None
        (content,) = result.content
        assert isinstance(content, types.TextContent)
        reply: Reply = json.loads(content.text) if result.is_error else result.structured_content
        return reply

    def call(self, tool: str, **arguments: object) -> Reply:
        reply = self.attempt(tool, **arguments)
        if not reply["ok"]:
            cause = reply.get("error") or reply["error_summary"]
            raise EmergeError(f"The demo's {tool} failed: {cause}")
        return reply


@contextlib.contextmanager
def connected_to(daemon: DaemonClient) -> Iterator[Agent]:
    headers = {"Authorization": f"Bearer {daemon.home.token()}"}
    http = httpx2.AsyncClient(headers=headers, timeout=_TIMEOUT_S, trust_env=False)
    client = Client(streamable_http_client(f"{daemon.address.url}/mcp", http_client=http))
    stack = contextlib.ExitStack()
    try:
        portal = stack.enter_context(start_blocking_portal())
        stack.enter_context(portal.wrap_async_context_manager(http))
        yield Agent(portal, stack.enter_context(portal.wrap_async_context_manager(client)))
    finally:
        # Closed by hand: an error passed through the client would come out in an ExceptionGroup.
        try:
            stack.close()
        except ExceptionGroup as failures:
            if failures.subgroup(httpx2.TransportError) is None:
                raise
            raise EmergeError("The demo's daemon went away. Run `emerge demo` again.") from None
