"""A real MCP server of tickets, which it keeps in its folder. With a port, it serves HTTP."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations

TICKETS = Path("tickets.jsonl")
server = MCPServer("desk")


def tickets():
    return list(map(json.loads, TICKETS.read_text().splitlines())) if TICKETS.exists() else []


@server.tool()
def create(title: str) -> dict[str, int]:
    ticket = {"id": 101 + len(tickets()), "title": title}
    with TICKETS.open("a") as file:
        print(json.dumps(ticket), file=file)
    return {"id": ticket["id"]}


@server.tool(structured_output=False, annotations=ToolAnnotations(read_only_hint=True))
def show(id: int) -> str:
    return next(f"#{id}: {ticket['title']}" for ticket in tickets() if ticket["id"] == id)


@server.tool()
def whoami(context: Context) -> str:
    request = context.request_context.request
    return request.headers["x-user"] if request else os.environ["DESK_USER"]


@server.tool()
def stall() -> None:
    helper = subprocess.Popen(["sleep", "600"], start_new_session=True)
    Path("pids").write_text(f"{os.getpid()} {helper.pid}")
    time.sleep(600)


@server.tool()
def crash() -> None:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
