"""The door for the hooks that fire while Claude Code has no MCP connection."""

from typing import Any

from django.http import HttpRequest
from ninja import Body, Router

from plugin import hooks

router = Router(tags=["sessions"])


@router.post("/hook")
def hook(request: HttpRequest, payload: Body[dict[str, Any]]) -> dict[str, Any]:
    """Answer a Claude Code hook's payload with that hook's output. Needs the token."""
    return hooks.answer(payload)
