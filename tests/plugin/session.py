"""Claude Code's part, played without it: each tool call between the hooks of hooks.json."""

import copy
import json
import re
import subprocess
import uuid

from tests.daemon import REPOSITORY
from tests.mcp_endpoint import wire

HOOKS = json.loads((REPOSITORY / "plugin/bundle/hooks/hooks.json").read_text())["hooks"]
PREFIX = "mcp__plugin_emerge_emerge__"


def fire(daemon, payload):
    """The output of the hook that the plugin registers for this payload, or {} if there is none."""
    subject = next(filter(None, map(payload.get, ["tool_name", "source", "mcp_server_name"])), "")
    for entry in HOOKS.get(payload["hook_event_name"], []):
        if re.fullmatch(entry.get("matcher", ".*"), str(subject)):
            (hook,) = entry["hooks"]
            if hook["type"] == "command":
                return daemon.http.post("/api/hook", json=payload).raise_for_status().json()
            result = wire.call(daemon, hook["tool"], **hook_input(hook, payload))["result"]
            assert not result.get("isError"), result
            return json.loads(result["content"][0]["text"] or "{}")
    return {}


def hook_input(hook, payload):
    def as_text(field):
        value = payload.get(field[1], "")
        return value if isinstance(value, str) else json.dumps(value)

    return {name: re.sub(r"\$\{(\w+)\}", as_text, text) for name, text in hook["input"].items()}


def context_in(output):
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


class Session:
    def __init__(self, daemon, project):
        self.daemon, self.project = daemon, project
        self.id = str(uuid.uuid4())
        # A connector that no other test uses.
        self.connector = f"c{uuid.uuid4().hex[:10]}"
        # The output of the last PreToolUse.
        self.before = {}
        self._who = {}

    def __enter__(self):
        self.hook("SessionStart", source="startup", environment=self.daemon.env)
        return self

    def __exit__(self, *exception):
        if self.daemon.process.poll() is None:
            self.hook("SessionEnd", reason="other")

    def subagent(self):
        child = copy.copy(self)
        child._who = {"agent_id": f"a{uuid.uuid4().hex[:16]}", "agent_type": "general-purpose"}
        return child

    def signature(self, rest):
        return f"{self.connector}.{rest}"

    def hook(self, event, **fields):
        common = {"hook_event_name": event, "session_id": self.id, "cwd": str(self.project)}
        return fire(self.daemon, common | self._who | fields)

    def prompt(self, text):
        """What is put into the model's context."""
        return context_in(self.hook("UserPromptSubmit", prompt=text))

    def use(self, tool, given, response=None, *, error=None):
        self._finish(self._start(tool, given), response, error)

    def bash(self, command):
        call = self._start("Bash", {"command": command})
        ran = subprocess.run(
            ["bash", "-c", command],
            cwd=self.project,
            env=self.daemon.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        stdout = ran.stdout.rstrip()
        response = {"stdout": stdout, "stderr": "", "interrupted": False, "isImage": False}
        error = f"Exit code {ran.returncode}\n{stdout}" if ran.returncode else None
        self._finish(call, response, error)
        return stdout

    def attempt(self, tool, **arguments):
        """One of Emerge's tools. Where a hook asks, the person says yes."""
        call = self._start(PREFIX + tool, arguments)
        if self.before.get("permissionDecision") == "deny":
            return {"ok": False, "error": self.before["permissionDecisionReason"]}
        if self.before.get("permissionDecision") == "ask":
            self.hook("PermissionRequest", tool_name=PREFIX + tool, tool_input=call["tool_input"])
        meta = {"claudecode/toolUseId": call["tool_use_id"]}
        params = {"name": tool, "arguments": call["tool_input"], "_meta": meta}
        result = wire.post(self.daemon, "tools/call", params)["result"]
        text = result["content"][0]["text"]
        self._finish(call, text, text if result.get("isError") else None)
        # The client sends this after every message's calls, but it matters only here.
        if tool == "icc_span_open":
            self.hook("PostToolBatch")
        return json.loads(text)

    def call(self, tool, **arguments):
        reply = self.attempt(tool, **arguments)
        assert reply.get("ok", True), reply
        return reply

    def state(self):
        result = wire.post(self.daemon, "resources/read", {"uri": f"state://deltas/{self.id}"})
        return json.loads(result["result"]["contents"][0]["text"])

    def _start(self, tool, given):
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": f"toolu_{uuid.uuid4().hex}"}
        self.before = self.hook("PreToolUse", **call).get("hookSpecificOutput", {})
        return call | {"tool_input": self.before.get("updatedInput", given)}

    def _finish(self, call, response, error):
        if error is None:
            self.hook("PostToolUse", **call, tool_response=response)
        else:
            self.hook("PostToolUseFailure", **call, error=error, is_interrupt=False)
