import json
import resource
import socket
from contextlib import ExitStack

import pytest
from jsonschema import Draft202012Validator
from mcp import MCPError

from tests.agent import Agent
from tests.daemon import PATIENCE_S
from tests.mcp_endpoint import wire

GENERATIONS = {"legacy": "2025-11-25", "auto": "2026-07-28"}
PROPOSAL = """
def run_read(metadata, args):
    return [{"n": 1}]
def verify_read(metadata, args, rows):
    return {"ok": rows == [{"n": 1}]}
"""


@pytest.fixture(params=GENERATIONS)
def agent(request, daemon, tmp_path):
    with Agent(daemon, tmp_path, mode=request.param) as connected:
        assert connected.client.protocol_version == GENERATIONS[request.param]
        yield connected


def test_each_tool_is_described_in_full_and_the_list_is_short(agent):
    tools = agent.ask("list_tools").tools

    assert {tool.name.removeprefix("icc_") for tool in tools} == {
        *("exec", "run", "find", "propose", "compose", "reconcile", "crystallize"),
        *("span_open", "span_close", "span_approve", "hub", "runner_notify"),
        *("memory", "load_emulo_profile"),
    }
    for tool in tools:
        assert tool.title and tool.description
        assert tool.annotations.read_only_hint is (tool.name in ("icc_find", "load_emulo_profile"))
        for schema in (tool.input_schema, tool.output_schema):
            Draft202012Validator.check_schema(schema)
            assert schema["type"] == "object"
            assert not Draft202012Validator(schema).is_valid({"unknown": 1})
    sizes = (len(t.name + t.description + json.dumps(t.input_schema)) for t in tools)
    assert sum(sizes) < 16_000
    assert "icc_find" in agent.client.instructions
    assert len(agent.client.instructions) < 1000


def test_each_tools_success_fits_its_schema_and_is_the_same_as_text(agent):
    schemas = {tool.name: tool.output_schema for tool in agent.ask("list_tools").tools}
    called = set()

    def call(tool, rest=None, **arguments):
        if rest:
            arguments["intent_signature"] = agent.signature(rest)
        result = agent.ask("call_tool", tool, arguments)
        assert not result.is_error, result.content[0].text
        Draft202012Validator(schemas[tool]).validate(result.structured_content)
        assert [json.loads(part.text) for part in result.content] == [result.structured_content]
        called.add(tool)
        return result.structured_content

    for n in range(3):
        call("icc_exec", "read.double", code=f"n = {n}\n__result = [{{'n': 2 * n}}]")
    assert call("icc_crystallize", "read.double")["state"] == "active"
    assert call("icc_run", "read.double", args={"n": 4})["rows"] == [{"n": 8}]
    assert call("icc_exec", "read.double", script_args={"n": 5})["bridge_promoted"]
    assert call("icc_span_open", "read.one")["status"] == "confirm_needed"
    assert call("icc_span_open", "read.one")["status"] == "opened"
    call("icc_span_close", outcome="success")
    proposal = call("icc_propose", "read.one", source=PROPOSAL, metadata={"description": "One"})
    assert proposal["verdict"] == "pending"
    for _ in range(14):
        call("icc_span_open", "read.one")
        call("icc_span_close", outcome="success")
    if agent.mode == "auto":
        assert call("icc_span_approve", "read.one")["approved"]
    else:
        # An older client cannot be asked, so its user approves.
        assert agent.daemon.cli("approve", agent.signature("read.one")).returncode == 0
        called.add("icc_span_approve")
    assert call("icc_span_open", "read.one")["result"]["rows"] == [{"n": 1}]
    call(
        "icc_compose",
        "read.both",
        children=[agent.signature(f"read.{n}") for n in ("one", "double")],
    )
    assert len(call("icc_run", "read.both", args={"n": 1})["children"]) == 2
    assert len(call("icc_find", query=agent.connector)["pipelines"]) == 3
    state = json.loads(agent.ask("read_resource", "state://deltas").contents[0].text)
    call("icc_reconcile", delta_id=state["deltas"][0]["id"], outcome="confirm")
    call("icc_hub", action="status")
    call("runner_notify", runner_profile="local", ui_spec={"type": "toast", "title": "Done"})
    call("icc_memory", action="plan")
    # The daemon is shared, so it must stay without a profile. tests/memory loads one.
    assert called == schemas.keys() - {"load_emulo_profile"}


def test_an_error_has_everything_in_its_text(agent):
    result = agent.ask("call_tool", "icc_exec", {"code": "print('so far')\n1 / 0"})

    assert (result.is_error, result.structured_content) == (True, None)
    assert "so far" in result.content[0].text
    assert "ZeroDivisionError" in result.content[0].text


def test_every_tool_refuses_an_argument_that_its_schema_does(agent):
    for tool in agent.ask("list_tools").tools:
        assert "surplus" in agent.fails(tool.name, surplus=1)["error"]
        for name in tool.input_schema["properties"]:
            assert name in agent.fails(tool.name, **{name: 1.5})["error"].split("It takes")[0]
        for name in tool.input_schema.get("required", []):
            assert f"{name}: Field required" in agent.fails(tool.name)["error"]


def test_an_unknown_tool_is_refused_with_the_known_ones(agent):
    with pytest.raises(MCPError, match="icc_exec"):
        agent.ask("call_tool", "icc_exce", {})


def test_bad_input_runs_nothing_and_names_the_fix(agent):
    for arguments, fix in [
        ({"intent_signature": "sales"}, "connector.mode.name"),
        ({"intent_signature": "shop.get.sales"}, "read, write or workflow"),
        ({"intent_signature": "shop.read.../../x"}, "connector.mode.name"),
        ({"base_pipeline_id": "shop"}, "connector.mode.name"),
        ({"result_var": "rows[0]"}, "Assign the value"),
        ({"script_ref": "job.py"}, "not both"),
        ({"mode": "script_ref"}, "needs script_ref"),
        ({"no_replay": "false"}, "no_replay"),
    ]:
        assert fix in agent.fails("icc_exec", code="open('ran', 'w')", **arguments)["error"]
    assert "Send code" in agent.fails("icc_exec")["error"]
    assert list(agent.project.iterdir()) == []


def test_upper_case_in_a_signature_is_the_same_intent(agent):
    signature = agent.signature("read.sales")

    for written in (signature.upper(), f" {signature.title()} "):
        assert agent.exec("pass", written)["intent_signature"] == signature
    assert agent.intent(signature)["attempts"] == 2


def test_the_explore_prompt_keeps_the_users_words(agent):
    (prompt,) = agent.ask("list_prompts").prompts
    goal = "<b> & {{ vertical }}"

    (message,) = agent.ask(
        "get_prompt", prompt.name, {"vertical": "My Shop", "goal": goal}
    ).messages

    assert goal in message.content.text
    assert "my-shop.read.name" in message.content.text
    for name, cause in (("icc_explore", "vertical"), ("other", "no prompt")):
        with pytest.raises(MCPError, match=cause):
            agent.ask("get_prompt", name, {})


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18"])
def test_an_older_client_gets_its_own_version_and_the_reply_as_text(daemon, version):
    client = {"name": "old", "version": "1"}
    hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": client}

    greeting = wire.post(daemon, "initialize", hello)["result"]
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    noticed = daemon.http.post("/mcp", json=notice, headers=wire.HEADERS)
    reply = wire.call(daemon, "icc_exec", code="__result = 6 * 7", description=None)["result"]

    assert (greeting["protocolVersion"], greeting["serverInfo"]["name"]) == (version, "emerge")
    assert noticed.status_code == 202
    assert json.loads(reply["content"][0]["text"])["result"] == 42


@pytest.mark.parametrize("version", GENERATIONS.values())
@pytest.mark.parametrize(
    ("body", "code", "cause", "request_id"),
    [
        (b"", -32700, "not valid JSON", None),
        (b'{"id": 1,\n oops}', -32700, "line 2", None),
        (b"\xff", -32700, "UTF-8", None),
        (b"[" * 5000, -32700, "recursion limit", None),
        (rb'{"jsonrpc": "2.0", "id": 7, "method": "\ud800"}', -32700, "hex escape", 7),
        (b"[]", -32600, "single JSON-RPC", None),
    ],
    ids=["empty", "broken", "binary", "deep", "surrogate", "batch"],
)
def test_a_malformed_body_is_refused_with_its_cause(daemon, version, body, code, cause, request_id):
    headers = wire.HEADERS | {"MCP-Protocol-Version": version}

    response = daemon.http.post("/mcp", content=body, headers=headers)

    assert (response.status_code, response.json()["id"]) == (400, request_id)
    assert response.json()["error"]["code"] == code
    assert cause in response.json()["error"]["message"]


def test_a_body_over_the_sdks_own_limit_is_taken_and_one_over_ours_is_not(daemon):
    def send(size):
        arguments = {"code": "__result = len(__args['text'])", "script_args": {"text": " " * size}}
        return wire.call(daemon, "icc_exec", **arguments)

    assert send(5 * 2**20)["result"]["structuredContent"]["result"] == 5 * 2**20
    assert "EMERGE_MAX_REQUEST_BYTES" in send(16 * 2**20)["error"]


@pytest.mark.parametrize("name", ["a b", "café", "100%25"])
def test_a_project_header_may_be_left_unescaped(daemon, tmp_path, name):
    (project := tmp_path / name).mkdir()
    headers = {"X-Emerge-Project": bytes(project)}

    reply = wire.call(daemon, "icc_exec", headers=headers, code="import os; __result = os.getcwd()")

    assert reply["result"]["structuredContent"]["result"] == str(project)


def test_a_thousand_open_streams_leave_calls_answered(daemon, tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    request = (
        "GET /api/events HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {daemon.token}\r\n\r\n"
    )
    with ExitStack() as stack:
        address = ("127.0.0.1", daemon.port)
        streams = [
            stack.enter_context(socket.create_connection(address, PATIENCE_S)) for _ in range(1000)
        ]
        for stream in streams:
            stream.sendall(request.encode())
        assert all(stream.recv(12) == b"HTTP/1.1 200" for stream in streams)

        # A new kernel, whose pipes get descriptors above 1,000.
        with Agent(daemon, tmp_path) as late:
            assert late.exec("__result = 1", late.signature("read.one"))["result"] == 1
