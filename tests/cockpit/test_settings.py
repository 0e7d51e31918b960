import pytest

from cockpit import live_settings
from tests.cockpit.seeding import set_thresholds


def post(client, **body):
    return client.post("/api/settings", body, content_type="application/json")


@pytest.mark.django_db
def test_the_environment_holds_approval_on(client, settings):
    settings.EMERGE_REQUIRE_APPROVE = True

    refused = post(client, require_approve=False, policy={"window_size": 7})

    assert refused.status_code == 409
    assert "EMERGE_REQUIRE_APPROVE" in refused.json()["error"]
    assert live_settings.current().require_approve
    assert live_settings.current().policy.window_size == 20
    assert "holds this on" in client.get("/settings").text


@pytest.mark.django_db
def test_a_change_with_one_mistake_saves_nothing(client):
    assert post(client, require_approve=True, policy={"window_size": 0}).status_code == 400
    assert post(client, require_approve="yes").status_code == 400
    assert not live_settings.current().require_approve


@pytest.mark.django_db
def test_a_mistake_in_the_settings_file_is_shown_as_text(client, settings, tmp_path):
    settings.EMERGE_SETTINGS_PATH = tmp_path / "settings.json"
    settings.EMERGE_SETTINGS_PATH.write_text('{"policy": {"<b>window</b>": 3}}')

    assert "&lt;b&gt;window&lt;/b&gt;: this name is not known" in client.get("/settings").text


def test_required_approval_holds_a_new_version_back_without_a_restart(daemon, agent):
    def written_by_hand(name):
        file = daemon.home / f"connectors/{agent.connector}/pipelines/read/{name}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("def run_read(metadata, args):\n    return [{'n': 1}]\n")
        file.with_suffix(".yaml").write_text(f"intent_signature: {agent.connector}.read.{name}\n")
        body = {"intent_signature": f"{agent.connector}.read.{name}"}
        return daemon.http.post("/api/pipelines/run", json=body)

    daemon.http.post("/api/settings", json={"require_approve": True}).raise_for_status()
    try:
        held = written_by_hand("first")
    finally:
        daemon.http.post("/api/settings", json={"require_approve": False}).raise_for_status()

    assert "approve" in held.json()["error"]
    assert written_by_hand("second").json()["rows"] == [{"n": 1}]


def test_the_status_stream_of_0_3_says_online_and_then_that_data_changed(daemon):
    with daemon.http.stream("GET", "/api/sse/status") as stream:
        frames = (line for line in stream.iter_lines() if line.startswith("data: "))
        assert next(frames) == 'data: {"status": "online"}'

        set_thresholds(daemon, window_size=20)

        assert 'data: {"data_updated": true}' in frames
