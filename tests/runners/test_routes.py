"""The daemon's routes for runners, called as another program would call them."""

import json
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.daemon import PATIENCE_S, wait_until
from tests.runner import Runner, enrol


@pytest.fixture
def enrolled(daemon):
    return enrol(daemon, f"p{uuid.uuid4().hex[:10]}")


@pytest.fixture
def as_runner(daemon, enrolled):
    headers = {"Authorization": f"Bearer {enrolled['token']}"}
    with httpx2.Client(
        base_url=daemon.url, headers=headers, trust_env=False, verify=False, timeout=PATIENCE_S
    ) as client:
        yield client


def commands_in(response):
    return (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


@pytest.mark.parametrize("route", ["/mcp", "/api/runners", "/api/runners/enrolments", "/api/hook"])
def test_a_runners_token_opens_nothing_but_its_own_routes(as_runner, route):
    assert as_runner.post("/runner/online", json={}).is_success
    assert as_runner.post(route, json={}).status_code == 401


@pytest.mark.parametrize("route", ["online", "result", "event", "upload", "sse"])
def test_no_other_token_opens_a_runners_routes(daemon, route):
    for token in (daemon.token, "wrong"):
        refusal = daemon.http.post(f"/runner/{route}", headers={"Authorization": f"Bearer {token}"})

        assert (refusal.status_code, "runner's token" in refusal.json()["error"]) == (401, True)


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("event", b"{", "not valid JSON"),
        ("event", b"[]", "JSON object"),
        ("event", b'{"app": "cad"}', "no event_type"),
        ("result", b'{"results": []}', "instance"),
        ("online", b'{"tags": ["two words"]}', "tags.0"),
        ("online", rb'{"hostname": "\udc80"}', "hostname"),
    ],
)
def test_a_malformed_post_is_refused_with_its_cause(as_runner, route, body, cause):
    refusal = as_runner.post(f"/runner/{route}", content=body)

    assert (refusal.status_code, cause in refusal.json()["error"]) == (400, True)


def test_a_command_is_sent_again_only_to_its_own_process_and_answered_only_by_it(
    daemon, enrolled, as_runner
):
    logs = f"/api/runners/logs?runner={enrolled['runner_id']}"
    stranger = {"Authorization": f"Bearer {enrol(daemon, 'stranger')['token']}"}

    def next_request(commands):
        return next(command for command in commands if command["type"] == "logs")

    def answer(command, text, **options):
        results = [{"id": command["id"], "result": {"text": text}}]
        as_runner.post("/runner/result", json={"instance": "one", "results": results}, **options)

    with ThreadPoolExecutor() as pool:
        with as_runner.stream("GET", "/runner/sse?instance=one") as stream:
            commands = commands_in(stream)
            assert next(commands)["type"] == "welcome"
            asking = pool.submit(daemon.http.get, logs)
            first = next_request(commands)
        with as_runner.stream("GET", "/runner/sse?instance=one") as stream:
            commands = commands_in(stream)
            assert next_request(commands) == first
            answer(first, "forged", headers=stranger)
            answer(first, "real")
            assert "real" in asking.result().text
            asking = pool.submit(daemon.http.get, logs)
            next_request(commands)
        with as_runner.stream("GET", "/runner/sse?instance=two"):
            assert "restarted before it replied" in asking.result().json()["error"]


def test_the_same_stream_comes_over_a_websocket(daemon, enrolled):
    with socket.create_connection(("127.0.0.1", daemon.port), PATIENCE_S) as connection:
        connection.sendall(
            f"GET /runner/ws?instance=one HTTP/1.1\r\nHost: 127.0.0.1:{daemon.port}\r\n"
            f"Authorization: Bearer {enrolled['token']}\r\nUpgrade: websocket\r\n"
            "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n".encode()
        )
        received = connection.makefile("rb")
        assert received.readline().startswith(b"HTTP/1.1 101")
        while received.readline().strip():
            pass

        text_frame, length = received.read(2)

        assert (text_frame, json.loads(received.read(length))["type"]) == (0x81, "welcome")
        assert connected(daemon, enrolled)
        received.close()
    wait_until(lambda: not connected(daemon, enrolled))


def connected(daemon, enrolled):
    listed = daemon.http.get("/api/runners").json()["runners"]
    return next(e["connected"] for e in listed if e["runner_id"] == enrolled["runner_id"])


def test_a_revoked_runner_is_cut_off_at_once_and_stops_itself(agent, tmp_path):
    with Runner(agent.daemon, tmp_path) as runner, ThreadPoolExecutor() as pool:
        agent.profile, code = runner.profile, "open('started', 'w')\nwhile True: pass"
        running = pool.submit(agent.fails, "icc_exec", code=code)
        wait_until((runner.work / "started").exists)

        assert agent.daemon.cli("runner-revoke", runner.name).returncode == 0

        assert "was revoked" in running.result()["error_summary"]
        assert runner.process.wait(PATIENCE_S) == 77
        assert "There is no target_profile" in agent.fails("icc_exec", code="pass")["error"]


def test_a_result_larger_than_a_request_may_be_comes_back(agent, enrolled_runner):
    enrolled_runner.stand_in(agent.project)

    # In JSON each of these takes six bytes, so the result alone just fits in 16 MiB.
    code = "__result = 'é' * 2_790_000; print('é' * 100_000)"

    reply = agent.exec(code, target_profile=enrolled_runner.profile)

    assert (reply["result"], reply["stdout"]) == ("é" * 2_790_000, "é" * 100_000 + "\n")


@pytest.mark.usefixtures("anywhere")
@pytest.mark.parametrize("module", ["emerge", "scripts.event_bus"])
def test_code_and_pipelines_emit_events_and_hear_of_a_bad_one(agent, module):
    text = uuid.uuid4().hex
    code = f"from {module} import emit_event\n"
    told = f"emit_event({{'type': 'operator_message', 'text': '{text}'}})"
    pipeline = agent.pipeline_file(agent.signature("read.tell"), ".py")
    pipeline.parent.mkdir(parents=True)
    pipeline.write_text(f"{code}def run_read(metadata, args):\n    return [{told}]\n")
    pipeline.with_suffix(".yaml").write_text("description: tells")

    reply = agent.exec(f"{code}{told}\nemit_event({{'app': 'cad'}})")
    agent.run(agent.signature("read.tell"))

    assert "no event_type" in reply["warnings"][0]
    listed = agent.daemon.http.get("/api/audit", params={"kind": "operator_message"}).json()
    assert [event["data"]["text"] for event in listed["events"]].count(text) == 2
