"""A Messages API on loopback that answers from a script, in the place of a model.

A step is text, which ends the turn; a `Call`; or a list of calls, made at once. A script is a list
of steps, or a generator of them that is sent what each step brought back:

    def script():
        listing = yield bash("ls")
        first, second = yield [bash("date"), emerge("icc_exec", code=f"{listing.text!r}")]
        daemon.kill()
        yield "Done."

In a list, a function stands for a step that is worked out late. It is given what the last step
brought back, and may return None to only have an effect. A script that has run out says "Done.".
"""

import json
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SERVER = "plugin:emerge:emerge"
TOOL_PREFIX = "mcp__plugin_emerge_emerge__"


@dataclass(frozen=True)
class Call:
    name: str
    input: dict
    id: str = field(default_factory=lambda: f"toolu_{uuid.uuid4().hex[:24]}")


def call(name, /, **arguments):
    return Call(name, arguments)


def bash(command, **more):
    return call("Bash", command=command, **more)


def emerge(tool, /, **arguments):
    return call(TOOL_PREFIX + tool, **arguments)


def subagent(task, kind="general-purpose", **more):
    """Its script is the one under `task` in `subagents`. The caller waits for its answer."""
    options = {"subagent_type": kind, "run_in_background": False} | more
    return call("Agent", description="Do a task", prompt=task, **options)


@dataclass(frozen=True)
class Request:
    """What the model was sent. `agent` is a subagent's id, and empty for the main agent."""

    body: dict
    agent: str

    @property
    def tools(self):
        return [tool["name"] for tool in self.body.get("tools", [])]

    @property
    def system(self):
        return _text_of(self.body.get("system", ""))

    @property
    def text(self):
        """The whole conversation: prompts, tool results and what hooks injected."""
        return _text_of(self.body["messages"])

    @property
    def news(self):
        """The part of `text` that came after the model last spoke."""
        messages = self.body["messages"]
        spoken = [n for n, message in enumerate(messages) if message["role"] == "assistant"]
        return _text_of(messages[spoken[-1] + 1 :] if spoken else messages)

    def result_of(self, made):
        for message in self.body["messages"]:
            for block in message["content"] if isinstance(message["content"], list) else []:
                if block.get("tool_use_id") == made.id:
                    return Result(made, _text_of(block), bool(block.get("is_error")), self)
        # Compaction may have taken it away.
        return Result(made, "", False, self)


@dataclass(frozen=True)
class Result:
    """A tool's result. `request.news` also holds what hooks injected around it."""

    call: Call
    text: str
    is_error: bool
    request: Request = field(repr=False)

    @property
    def json(self):
        """The client may append reminders to a result, so only its start is read."""
        try:
            return json.JSONDecoder().raw_decode(self.text)[0]
        except ValueError:
            raise AssertionError(f"{self.call.name} did not answer in JSON: {self.text}") from None


def _text_of(content):
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text_of, content)))
    if isinstance(content, dict):
        return content.get("text") or _text_of(content.get("content", ""))
    return content


class _Player:
    def __init__(self, script, results):
        script = script() if callable(script) else script
        self._steps = _as_generator(script) if isinstance(script, list | tuple) else script
        self._results = results
        self._last = None

    def next_step(self, request):
        """After text, which has no result, the script is sent the next request itself."""
        if isinstance(self._last, Call):
            outcome = request.result_of(self._last)
            self._results.append(outcome)
        elif isinstance(self._last, list):
            outcome = [request.result_of(made) for made in self._last]
            self._results.extend(outcome)
        else:
            outcome = None if self._last is None else request
        try:
            self._last = self._steps.send(outcome)
        except StopIteration:
            self._last = "Done."
        return self._last


def _as_generator(steps):
    outcome = None
    for step in steps:
        if (step := step(outcome) if callable(step) else step) is not None:
            outcome = yield step


class ScriptedModel:
    """`subagents` maps a piece of a subagent's task to its script."""

    def __init__(self, script=(), subagents=None):
        self.requests, self.side_requests, self.results, self.failures = [], [], [], []
        self._subagents = subagents or {}
        self._players = {"": _Player(script, self.results)}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request):
        # Compaction's request has tools, and is known by the tags that it asks for.
        if not request.tools or "a <summary> block" in request.news:
            self.side_requests.append(request)
            return "<summary>The work so far.</summary>"
        self.requests.append(request)
        try:
            if request.agent not in self._players:
                scripts = (s for task, s in self._subagents.items() if task in request.text)
                self._players[request.agent] = _Player(next(scripts, ()), self.results)
            return self._players[request.agent].next_step(request)
        except BaseException as failure:  # noqa: BLE001 - raised again in the test's own thread
            self.failures.append(failure)
            return "The script failed."


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            self.send_error(404)
            return
        step = self.server.answer(Request(body, self.headers.get("x-claude-code-agent-id", "")))
        events = _events(step, body["model"])
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream)

    def log_message(self, *arguments):
        pass


def _events(step, model):
    usage = {"input_tokens": 10, "output_tokens": 10}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    yield {
        "type": "message_start",
        "message": message | {"model": model, "content": [], "stop_reason": None, "usage": usage},
    }
    for index, part in enumerate(step if isinstance(step, list) else [step]):
        if isinstance(part, Call):
            block = {"type": "tool_use", "id": part.id, "name": part.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(part.input)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": part}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "end_turn" if isinstance(step, str) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}
