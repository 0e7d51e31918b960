"""JSON-RPC by hand, for what the official client would never send."""

HEADERS = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}


def post(daemon, method, params=None, *, headers=None):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    return daemon.http.post("/mcp", json=message, headers=HEADERS | (headers or {})).json()


def call(daemon, tool, *, headers=None, **arguments):
    return post(daemon, "tools/call", {"name": tool, "arguments": arguments}, headers=headers)
