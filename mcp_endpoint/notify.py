from mcp_endpoint.tool import Tool

TOOLS: list[Tool] = []
