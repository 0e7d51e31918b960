"""Asking a person through the client, for a call that no hook has had confirmed.

Only from 2026-07-28 can a server that keeps no session ask: it replies with the question, and the
client repeats the call with the answer.
"""

from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext

from plugin.consent import Question

_KEY = "consent"
_FIRST_VERSION = "2026-07-28"
_FORMS = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)


def may_ask(context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams) -> bool:
    """Never twice in one call, so that a no stands."""
    modern = context.protocol_version >= _FIRST_VERSION
    return modern and not params.request_state and context.session.check_client_capability(_FORMS)


def asking(question: Question) -> types.InputRequiredResult:
    form = types.ElicitRequestFormParams(
        message=question.text, requested_schema={"type": "object", "properties": {}}
    )
    return types.InputRequiredResult(
        input_requests={_KEY: types.ElicitRequest(params=form)}, request_state=question.digest
    )


def consent_in(params: types.CallToolRequestParams) -> str:
    """The digest of the question that was accepted, if one was."""
    answer = (params.input_responses or {}).get(_KEY)
    accepted = isinstance(answer, types.ElicitResult) and answer.action == "accept"
    return (accepted and params.request_state) or ""
