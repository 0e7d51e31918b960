"""An MCP server that stands for the person at Claude Code's permission prompt."""

import json

from mcp.server.mcpserver import MCPServer

server = MCPServer("person")


@server.tool(structured_output=False)
def say_yes(tool_name: str, input: dict) -> str:
    return json.dumps({"behavior": "allow", "updatedInput": input})


server.run()
