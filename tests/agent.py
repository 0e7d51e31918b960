"""The official MCP client, driven from plain tests in the place of a model."""

import json
import uuid
from contextlib import ExitStack
from urllib.parse import quote

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from tests.daemon import PATIENCE_S


class Agent:
    """One session in one project folder. `mode` is "legacy" (2025-11-25) or "auto" (2026-07-28).

    Its user gives `answer` to each elicitation, and `questions` holds what they were asked.
    """

    def __init__(self, daemon, project=None, *, session=None, mode="auto"):
        self.daemon, self.project, self.mode = daemon, project or daemon.project, mode
        self.session = session or uuid.uuid4().hex
        self.answer, self.questions = "accept", []
        # The target_profile of its code and pipelines, unless a call names its own.
        self.profile = None
        # A connector that no other test uses.
        self.connector = f"c{uuid.uuid4().hex[:10]}"

    def __enter__(self):
        headers = {
            "Authorization": f"Bearer {self.daemon.token}",
            "X-Emerge-Session": self.session,
            "X-Emerge-Project": quote(str(self.project)),
        }
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            http = httpx2.AsyncClient(
                headers=headers, timeout=PATIENCE_S, trust_env=False, verify=False
            )
            stack.enter_context(self._portal.wrap_async_context_manager(http))
            transport = streamable_http_client(f"{self.daemon.url}/mcp", http_client=http)
            client = Client(transport, mode=self.mode, elicitation_callback=self._elicit)
            self.client = stack.enter_context(self._portal.wrap_async_context_manager(client))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    async def _elicit(self, context, params):
        self.questions.append(params.message)
        return types.ElicitResult(action=self.answer, content={})

    def ask(self, method, *args, **kwargs):
        """Call any method of the client, such as `ask("read_resource", uri)`."""
        return self._portal.call(lambda: getattr(self.client, method)(*args, **kwargs))

    def attempt(self, tool, *, tool_use_id=None, **arguments):
        """The reply, whether or not it is an error. An error's has `ok` false."""
        if self.profile and tool in ("icc_exec", "icc_run", "icc_propose", "icc_crystallize"):
            arguments = {"target_profile": self.profile, **arguments}
        meta = {"claudecode/toolUseId": tool_use_id} if tool_use_id else None
        result = self.ask("call_tool", tool, arguments, meta=meta)
        return json.loads(result.content[0].text) if result.is_error else result.structured_content

    def call(self, tool, **arguments):
        reply = self.attempt(tool, **arguments)
        assert reply.get("ok", True), reply
        return reply

    def fails(self, tool, **arguments):
        reply = self.attempt(tool, **arguments)
        assert reply.get("ok") is False, reply
        return reply

    def signature(self, rest):
        """`signature("read.sales")` in this agent's own connector."""
        return f"{self.connector}.{rest}"

    def exec(self, code, signature="", **arguments):
        return self.call("icc_exec", code=code, intent_signature=signature, **arguments)

    def run(self, signature, **args):
        return self.call("icc_run", intent_signature=signature, args=args)

    def intent(self, signature):
        """Its entry in GET /api/policy."""
        report = self.daemon.http.get("/api/policy", params={"connector": signature.split(".")[0]})
        return next(entry for entry in report.json()["intents"] if entry["key"] == signature)

    def pipeline_file(self, signature, suffix):
        connector, mode, name = signature.split(".", 2)
        return self.daemon.home / "connectors" / connector / "pipelines" / mode / f"{name}{suffix}"
