"""The MCP server: each request goes to a plain function in a thread."""

import asyncio
import json
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.metadata import version
from time import perf_counter
from typing import Any, TypeVar

from django.db import DatabaseError, connection
from django.template.loader import render_to_string
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server

from journal import outages, presence
from journal.errors import EmergeError
from journal.timings import Timings
from mcp_endpoint import elicitation, prompts, resources
from mcp_endpoint.tools import TOOLS
from plugin import hooks, tool_uses
from plugin.consent import ConsentNeededError
from policy import settings_file
from runners.places import Caller

logger = logging.getLogger(__name__)

T = TypeVar("T")
Reply = types.CallToolResult | types.InputRequiredResult
Context = ServerRequestContext[Any, Any]

# It is not listed, so no model can call it.
_HOOK_TOOL = "hook"
_TOOL_USE_ID = "claudecode/toolUseId"
# A call holds its thread for as long as its code runs. Threads are made only as they are needed.
_threads = ThreadPoolExecutor(max_workers=256, thread_name_prefix="mcp")
tool_calls = Timings()


async def _in_thread(work: Callable[[], T]) -> T:
    """The work goes on to its end, and is recorded, even if the client hangs up."""

    def reconnecting() -> T:
        try:
            return work()
        except DatabaseError:
            connection.close()
            raise

    return await asyncio.shield(asyncio.wrap_future(_threads.submit(reconnecting)))


async def _or_protocol_error(work: Callable[[], T]) -> T:
    try:
        return await _in_thread(work)
    except EmergeError as error:
        raise MCPError(types.INVALID_PARAMS, str(error)) from None


def _caller(context: Context) -> Caller:
    sent = dict(context.meta or {}).get(_TOOL_USE_ID)
    call_id = sent[:200] if isinstance(sent, str) else ""
    headers = context.request.headers if context.request else {}
    return tool_uses.caller_of(call_id) or Caller.of_request(headers, call_id=call_id)


async def _list_tools(context: Context, params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[tool.listing for tool in TOOLS.values()])


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> Reply:
    name = params.name if params.name in TOOLS or params.name == _HOOK_TOOL else "unknown"
    began, outcome = perf_counter(), "error"
    tool_calls.in_flight += 1
    try:
        reply = await _answer(context, params)
        outcome = "error" if getattr(reply, "is_error", False) else "ok"
        return reply
    except asyncio.CancelledError:
        outcome = "abandoned"
        raise
    except Exception as error:
        if isinstance(error, MCPError) or name == _HOOK_TOOL:
            raise
        outcome = "crash"
        logger.exception("%s failed", name, extra={"fields": {"tool": name}})
        cause = outages.advice_on(error) or (
            f"Emerge itself failed with {type(error).__name__}, and its output has the details."
        )
        problem = f"{cause} Any code or pipeline in this call may have run."
        return _result({"ok": False, "error": problem})
    finally:
        tool_calls.in_flight -= 1
        tool_calls.note(name, outcome, perf_counter() - began)


async def _answer(context: Context, params: types.CallToolRequestParams) -> Reply:
    presence.note_call()
    if params.name == _HOOK_TOOL:
        output = await _in_thread(lambda: hooks.answer(params.arguments))
        # Even `{}` would be taken for an instruction, after PreCompact.
        text = json.dumps(output) if output else ""
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)])
    tool = TOOLS.get(params.name)
    if tool is None:
        raise MCPError(
            types.INVALID_PARAMS,
            f"There is no tool {params.name!r}. There are: {', '.join(TOOLS)}.",
        )

    def call() -> Reply:
        try:
            settings_file.take_up()
            caller = _caller(context)
            if consent := elicitation.consent_in(params):
                caller = replace(caller, consent=consent)
            reply = tool.call(params.arguments or {}, caller)
        except EmergeError as error:
            if isinstance(error, ConsentNeededError) and elicitation.may_ask(context, params):
                return elicitation.asking(error.question)
            reply = {"ok": False, "error": str(error)}
        return _result(reply)

    return await _in_thread(call)


def _result(reply: dict[str, Any]) -> types.CallToolResult:
    """Clients show a success's structured content, and an error's text."""
    text = types.TextContent(type="text", text=json.dumps(reply, ensure_ascii=False))
    if reply.get("ok", True):
        return types.CallToolResult(content=[text], structured_content=reply)
    return types.CallToolResult(content=[text], is_error=True)


async def _list_resources(
    context: Context, params: types.PaginatedRequestParams | None
) -> types.ListResourcesResult:
    return await _or_protocol_error(lambda: resources.listing(params.cursor if params else None))


async def _list_templates(context: Context, params: object) -> types.ListResourceTemplatesResult:
    return types.ListResourceTemplatesResult(resource_templates=resources.TEMPLATES)


async def _read_resource(
    context: Context, params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    contents = await _or_protocol_error(lambda: resources.read(str(params.uri), _caller(context)))
    return types.ReadResourceResult(contents=[contents])


async def _list_prompts(context: Context, params: object) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[prompts.EXPLORE])


async def _get_prompt(
    context: Context, params: types.GetPromptRequestParams
) -> types.GetPromptResult:
    return await _or_protocol_error(lambda: prompts.get(params.name, params.arguments or {}))


server: Server[Any] = Server(
    "emerge",
    version=version("emerge"),
    instructions=render_to_string("mcp_endpoint/instructions.txt").strip(),
    get_tool_input_schema=lambda name: TOOLS[name].listing.input_schema if name in TOOLS else None,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
    on_list_resources=_list_resources,
    on_list_resource_templates=_list_templates,
    on_read_resource=_read_resource,
    on_list_prompts=_list_prompts,
    on_get_prompt=_get_prompt,
)
