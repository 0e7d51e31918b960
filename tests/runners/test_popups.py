"""Only a person's own act is an answer, on a runner's screen or in the cockpit."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.agent import Agent
from tests.daemon import PATIENCE_S, wait_until
from tests.mcp_endpoint import wire
from tests.runner import DirectRunner, Runner
from tests.runners.screen import Screen


@pytest.fixture(scope="module")
def screen():
    with Screen() as started:
        yield started


@pytest.fixture(scope="module")
def desk(daemon, screen, tmp_path_factory):
    with Runner(daemon, tmp_path_factory.mktemp("desk"), DISPLAY=screen.display) as runner:
        yield runner


@pytest.fixture
def ask(agent):
    """Start a call, and give its future."""
    with ThreadPoolExecutor() as threads:
        yield lambda where, asker=agent, **spec: threads.submit(
            asker.attempt,
            "runner_notify",
            runner_profile=where,
            ui_spec={"title": uuid.uuid4().hex, "timeout_s": PATIENCE_S / 2} | spec,
        )


def open_question(daemon, **wanted):
    def found():
        listed = daemon.http.get("/api/questions?open=true").json()["questions"]
        return [q for q in listed if q["state"] == "asked" and wanted.items() <= q.items()]

    return wait_until(found)[0]


def reply_to(daemon, question, **reply):
    return daemon.http.post(f"/api/questions/{question['popup_id']}", json=reply)


def as_runner(runner):
    return {"Authorization": f"Bearer {runner.token}"}


def assert_no_consent(reply, outcome):
    assert (reply["ok"], reply["outcome"]) == (False, outcome)
    assert not reply["value"]
    assert "not consent" in reply["note"]


def test_an_operator_confirms_by_keyboard_and_text_stays_text(desk, screen, ask):
    title = "Pay [exit] $x {now?"
    call = ask(desk.profile, type="confirm", title=title, body="<b>7</b> to carol")

    assert screen.do("getwindowname", screen.focus()) == title
    reply = screen.answer(call, "Tab", "Tab", "Return")

    assert (reply["ok"], reply["value"], reply["attachments"]) == (True, "confirmed", [])
    assert reply["answered_by"] == f"operator of {desk.name}"


def test_typing_that_was_meant_for_another_window_answers_nothing(desk, screen, ask):
    call = ask(desk.profile, type="confirm", timeout_s=2.5)
    screen.focus()

    screen.do("key", "--delay", "30", *["Return", "space", "y"] * 3)
    reply = screen.answer(call, "Return", "space")

    assert_no_consent(reply, "timed_out")
    assert (reply["timed_out"], reply["value"]) == (True, None)
    assert screen.windows() == []


def test_a_choice_gives_the_option_picked_and_a_closed_one_gives_none(desk, screen, ask):
    choice = {"type": "choice", "options": ["Walls", " Doors  & [windows]"]}

    picked = screen.answer(ask(desk.name, **choice), "Tab", "Down", "space")
    closed = screen.answer(ask(desk.name, **choice), "Escape")

    assert picked["value"] == " Doors  & [windows]"
    assert_no_consent(closed, "dismissed")


def test_a_notice_that_is_closed_was_not_acknowledged(desk, screen, ask):
    assert_no_consent(screen.answer(ask(desk.profile, type="info"), "Escape"), "dismissed")


@pytest.fixture(params=["dials in", "direct"])
def any_desk(request, screen, tmp_path):
    """An agent, and the profile of a runner with a display."""
    if request.param == "dials in":
        yield request.getfixturevalue("agent"), request.getfixturevalue("desk").profile
        return
    with DirectRunner(tmp_path, DISPLAY=screen.display) as runner:
        start = request.getfixturevalue("start_daemon")
        daemon = start(EMERGE_RUNNER_URL=runner.url, EMERGE_RUNNER_TOKEN=runner.token)
        wait_until(lambda: daemon.http.get("/api/runners").json()["any_reachable"])
        with Agent(daemon) as asker:
            yield asker, "default"


def test_an_input_comes_back_with_its_attachment(any_desk, screen, ask, tmp_path):
    asker, profile = any_desk
    (tmp_path / "shot.png").write_bytes(b"\x89PNG\r\n--")
    call = ask(profile, asker, type="input", prefill="It broke")

    screen.press("exclam", "Tab", "space", until=lambda: screen.windows("Attach files"))
    screen.focus("Attach files")
    screen.do("type", "--delay", "2", f"{tmp_path}/shot.png")
    screen.do("key", "Return")
    wait_until(lambda: not screen.windows("Attach files"))
    reply = screen.answer(call, "ctrl+Return")

    (attachment,) = reply["attachments"]
    assert (reply["value"], attachment["mime"]) == ("It broke!", "image/png")
    assert Path(attachment["path"]).is_relative_to(asker.daemon.home / "uploads")
    assert Path(attachment["path"]).read_bytes() == b"\x89PNG\r\n--"


def test_a_toast_returns_at_once_and_goes_by_itself(desk, screen, ask):
    assert ask(desk.profile, type="toast", timeout_s=1).result() == {"ok": True}

    wait_until(screen.windows)
    wait_until(lambda: not screen.windows())


def test_a_runner_may_answer_as_in_0_3_but_only_its_own_question_and_once(
    daemon, desk, screen, ask, tmp_path
):
    def send(runner, **result):
        result["popup_id"] = question["popup_id"]
        return daemon.http.post("/runner/popup-result", json=result, headers=as_runner(runner))

    with Runner(daemon, tmp_path / "other") as other:
        call = ask(desk.profile, type="choice", options=["Keep", "Delete"])
        question = open_question(daemon, runner_id=desk.name)

        assert send(other, value="Delete").status_code == 404
    assert reply_to(daemon, question, value="Delete").status_code == 409
    assert "none of the options" in send(desk, value="Burn").json()["error"]
    foreign = send(desk, value="Keep", attachments=[{"path": str(daemon.home / "token")}])
    assert "not one of this runner's uploads" in foreign.json()["error"]
    assert send(desk, value="Keep").json() == {"ok": True}
    assert call.result()["value"] == "Keep"

    assert send(desk, value="Delete").status_code == 409
    screen.press("Tab", "Down", "space", until=lambda: not screen.windows())
    listed = daemon.http.get("/api/questions").json()["questions"]
    assert [q["value"] for q in listed if q["popup_id"] == question["popup_id"]] == ["Keep"]


def test_a_lost_runner_takes_its_window_along_and_consents_to_nothing(
    daemon, screen, ask, tmp_path
):
    with Runner(daemon, tmp_path / "desk", DISPLAY=screen.display) as runner:
        call = ask(runner.profile, type="confirm")
        screen.focus()

        runner.kill()
        wait_until(lambda: not screen.windows())
        offline = ask(runner.profile, type="confirm").result()
        runner.start()

        assert_no_consent(call.result(), "lost")
    assert call.result()["error"] == "runner_disconnected"
    assert offline["error"] == "runner_not_connected"


@pytest.mark.parametrize("display", ["", "/no/such/display"])
def test_with_no_working_display_it_is_asked_in_the_cockpit(daemon, ask, tmp_path, display):
    with Runner(daemon, tmp_path / "server", DISPLAY=display) as runner:
        call = ask(runner.profile, type="confirm")
        question = open_question(daemon, runner_id=runner.name, in_cockpit=True)

        assert reply_to(daemon, question, value="yes").status_code == 400
        assert reply_to(daemon, question, value="").is_success

        reply = call.result()
    assert (reply["outcome"], reply["value"], reply["in_cockpit"]) == ("declined", "", True)
    assert "said no" in reply["note"]


def test_a_choice_that_times_out_picks_nothing_and_a_late_answer_changes_nothing(daemon, ask):
    reply = ask("local", type="choice", options=["Delete", "Keep"], timeout_s=0.1).result()

    assert_no_consent(reply, "timed_out")
    assert "no longer open" in reply_to(daemon, reply, value="Delete").json()["error"]


def test_a_secret_in_an_answer_reaches_the_asker_and_is_not_kept(daemon, ask):
    secret = f"ghp_{uuid.uuid4().hex}Ab1c"
    call = ask("default", type="input", title="Which key?")

    kept = reply_to(daemon, open_question(daemon, title="Which key?"), value=secret)

    assert call.result()["value"] == secret
    assert secret not in kept.text
    assert not any(secret.encode() in f.read_bytes() for f in daemon.home.glob("*.sqlite3*"))


def test_no_question_stays_open_across_a_crash_of_the_daemon(start_daemon):
    daemon = start_daemon()
    with ThreadPoolExecutor() as threads:
        spec = {"type": "confirm", "title": "Pay?"}
        threads.submit(wire.call, daemon, "runner_notify", runner_profile="local", ui_spec=spec)
        question = open_question(daemon)
        daemon.kill()
    daemon.start()

    assert [q["state"] for q in daemon.http.get("/api/questions").json()["questions"]] == ["lost"]
    assert reply_to(daemon, question, value="confirmed").status_code == 409


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"type": "choice"}, "needs options"),
        ({"type": "choice", "options": ["a", "a"]}, "must differ"),
        ({"type": "confirm", "title": " "}, "a title or a body"),
        ({"type": "confirm", "timeout_s": 0}, "timeout_s"),
        ({"type": "alarm"}, "ui_spec.type"),
    ],
)
def test_a_malformed_popup_is_refused_by_name(ask, spec, named):
    assert named in ask("local", **spec).result()["error"]


def test_a_mistyped_profile_asks_nobody(ask):
    reply = ask("no-such-desk", type="confirm").result()

    assert reply["error"] == "runner_not_connected"
    assert "no-such-desk" in reply["note"]
