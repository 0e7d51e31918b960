"""Calling another MCP server's tools through the official client, from plain threads."""

import contextlib
import os
import re
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from journal.errors import EmergeError
from journal.redaction import redact, redact_copies
from runners import reaper
from runners.process import DAEMON_MARK

_LONGEST_START_S = 30.0
_MOST_PAGES = 100
_EXCERPT = 500
# With these a server says that it did not start on the call.
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class NotCalledError(EmergeError):
    """The tool did not run."""


class NoReplyError(EmergeError):
    """The call was sent, and nobody knows what became of it."""


@dataclass(frozen=True)
class Address:
    """A program to start, or a URL."""

    argv: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The values that were filled in from the environment, which no message may repeat.
    hidden: Sequence[str] = field(default=(), repr=False)


def as_claude_names_it(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


class Connection:
    """One session with one server. Closing it ends whatever was started for it."""

    def __init__(self, name: str, address: Address, folder: Path, *, timeout_s: float) -> None:
        self._name, self._address, self._stack = name, address, contextlib.ExitStack()
        self._log = self._stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        try:
            self._portal = self._stack.enter_context(start_blocking_portal())
            patience_s = min(timeout_s, _LONGEST_START_S)
            client = Client(self._transport(folder), read_timeout_seconds=patience_s)
            self._client = self._stack.enter_context(
                self._portal.wrap_async_context_manager(client)
            )
            self._tools = self._portal.call(self._tool_names)
        except Exception as error:
            problem = f"the MCP server {name} could not be reached: {self._cause(error)}"
            self.close()
            raise NotCalledError(problem) from error

    def call(self, tool: str, args: Mapping[str, Any], timeout_s: float) -> types.CallToolResult:
        alike = [name for name in self._tools if as_claude_names_it(name) == tool]
        if tool not in self._tools and len(alike) != 1:
            raise NotCalledError(
                f"the MCP server {self._name} has no tool {tool}. "
                f"It has {', '.join(self._tools[:30]) or 'none'}."
            )

        async def send() -> types.CallToolResult:
            with anyio.fail_after(timeout_s):
                name = tool if tool in self._tools else alike[0]
                return await self._client.call_tool(name, dict(args), timeout_s + 1)

        try:
            return self._portal.call(send)
        except TimeoutError as error:
            raise NoReplyError(f"{tool} gave no reply within {timeout_s:g} s.") from error
        except Exception as error:
            if isinstance(error, MCPError) and error.code in _REFUSALS:
                raise NotCalledError(f"{tool} was refused: {self._cause(error)}") from error
            raise NoReplyError(f"{tool} gave no result: {self._cause(error)}") from error

    def close(self) -> None:
        # A transport that broke raises that again here, and its call has reported it.
        with contextlib.suppress(Exception):
            self._stack.close()

    def _transport(self, folder: Path) -> Any:
        address = self._address
        if address.url:
            http = httpx2.AsyncClient(
                headers=dict(address.headers), timeout=httpx2.Timeout(_LONGEST_START_S, read=None)
            )
            self._stack.enter_context(self._portal.wrap_async_context_manager(http))
            return streamable_http_client(
                address.url, http_client=http, keep_open_on_network_error=True
            )
        mark = f"{DAEMON_MARK}{secrets.token_hex(8)}"
        self._stack.callback(reaper.kill_marked, mark)
        own = {"PWD": str(folder), reaper.MARK_VARIABLE: mark}
        program = StdioServerParameters(
            command=address.argv[0],
            args=list(address.argv[1:]),
            env={**address.env, **own},
            cwd=folder,
        )
        return stdio_client(program, errlog=self._log)

    async def _tool_names(self) -> list[str]:
        names, cursor = [], None
        for _ in range(_MOST_PAGES):
            page = await self._client.list_tools(cursor=cursor)
            names += [tool.name for tool in page.tools]
            if not (cursor := page.next_cursor):
                break
        return names

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        # The server shares the file's position, so this read must leave it where it is.
        size = os.fstat(self._log.fileno()).st_size
        printed = os.pread(self._log.fileno(), 4 * _EXCERPT, max(size - 4 * _EXCERPT, 0))
        cause, log = (
            redact(redact_copies(text, self._address.hidden)).strip()
            for text in (str(error) or type(error).__name__, printed.decode(errors="replace"))
        )
        return f"{cause.rstrip('.')}. It printed: {log[-_EXCERPT:]}" if log else cause
