import json

import pytest
from mcp import MCPError

from tests.agent import Agent


@pytest.fixture(scope="module", params=["legacy", "auto"])
def agent(request, daemon, tmp_path_factory):
    """Its connector has notes, and one intent with a pipeline."""
    with Agent(daemon, tmp_path_factory.mktemp("project"), mode=request.param) as connected:
        signature = connected.signature("read.eu/sales.v2")
        for n in range(5):
            connected.exec(f"n = {n}\n__result = [n]", signature, description="Sales | EU")
        (daemon.home / "connectors" / connected.connector / "NOTES.md").write_text("Use cents.\n")
        yield connected


def read(agent, uri):
    (contents,) = agent.ask("read_resource", uri.replace("@", agent.connector)).contents
    return json.loads(contents.text) if contents.mime_type == "application/json" else contents.text


def test_every_listed_resource_can_be_read_and_has_a_template(agent):
    uris, cursor = [], None
    while True:
        page = agent.ask("list_resources", cursor=cursor)
        uris += [item.uri for item in page.resources if agent.connector in item.uri]
        if not (cursor := page.next_cursor):
            break
    filled = {"connector": agent.connector, "mode": "read", "name": "eu/sales.v2"}
    templates = agent.ask("list_resource_templates").resource_templates

    listed = [t.uri_template for t in templates if not t.uri_template.startswith("state:")]
    assert sorted(uris) == sorted(template.format(**filled) for template in listed)
    assert all(read(agent, uri) for uri in uris)
    with pytest.raises(MCPError, match="cursor"):
        agent.ask("list_resources", cursor="-1")


def test_the_policy_and_connector_resources_show_an_intent(agent):
    signature = agent.signature("read.eu/sales.v2")

    assert read(agent, "policy://current")["intents"][signature] == agent.intent(signature)
    assert read(agent, "connector://@/spans") == {signature: agent.intent(signature)}
    assert read(agent, "connector://@/intents")[signature] == {
        "stage": "canary",
        "success_rate": 1.0,
        "verify_rate": None,
        "attempts": 5,
        "description": "Sales | EU",
    }
    notes = read(agent, "connector://@/notes")
    assert notes.startswith("Use cents.\n\n| Intent |")
    assert notes.endswith(rf"| {signature} | canary | 5/5 | Sales \| EU |")


@pytest.mark.parametrize("name", ["eu/sales.v2", "eu%2Fsales.v2", "EU/Sales.V2"])
def test_a_pipeline_resource_is_its_yaml(agent, name):
    assert read(agent, f"pipeline://@/read/{name}")["args"]["required"] == ["n"]


def test_no_uri_reaches_outside_the_connectors(agent):
    (agent.daemon.home / "NOTES.md").write_text("outside")

    for uri in [
        "connector://../notes",
        "connector://%2e%2e/notes",
        "connector://@%2F..%2F../notes",
        "connector://@/../../token",
        "connector://@%00/notes",
        "connector:///notes",
        f"connector://{'a' * 5000}/notes",
        "connector://unheard-of/notes",
        "pipeline://@/read/../../../../token",
        "pipeline://@/read/missing",
        "pipeline://@.read/eu/sales.v2",
        f"file://{agent.daemon.home}/NOTES.md",
    ]:
        with pytest.raises(MCPError) as refusal:
            read(agent, uri)
        assert refusal.value.code == -32602, uri
