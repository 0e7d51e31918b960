# The MCP servers that pipelines of {{ connector }} may call, each under its name in Claude Code.
# Emerge starts or contacts each by itself. A tool counts as a write unless read_only names it.
#
# desk:
#   command: desk-mcp
#   args: [--stdio]
#   env: {DESK_TOKEN: "${DESK_TOKEN}"}
#   read_only: [get_ticket]
