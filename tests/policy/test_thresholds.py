import json

import pytest
from django.db import transaction

from policy import settings_file, thresholds
from policy.lifecycle import Thresholds
from tests.cockpit.seeding import seed
from tests.daemon import wait_until
from tests.policy.history import CANARY, STABLE, attempt, stored

pytestmark = pytest.mark.django_db


def post(client, **policy):
    return client.post("/api/settings", {"policy": policy}, content_type="application/json")


def save(path, **policy):
    path.write_text(json.dumps({"policy": policy}))
    return settings_file.take_up()


@pytest.fixture(params=["api", "file"])
def change(request, client, settings_json):
    if request.param == "api":
        return lambda **policy: post(client, **policy)
    return lambda **policy: save(settings_json, **policy)


@pytest.mark.parametrize(
    ("history", "policy", "stage"),
    [
        ("++", {"promote_min_attempts": 2}, "canary"),
        ("-++++", {"promote_min_success_rate": 0.8}, "canary"),
        ("xvvvv", {"promote_min_verify_rate": 0.8}, "canary"),
        ("h++++", {"promote_max_human_fix_rate": 0.2}, "canary"),
        ("-++++", {"window_size": 4}, "canary"),
        (CANARY, {"stable_min_attempts": 5}, "stable"),
        (CANARY + "-" + "+" * 9, {"stable_min_success_rate": 0.9}, "stable"),
        (CANARY + "x" + "+" * 9, {"stable_min_verify_rate": 0}, "stable"),
        (STABLE + "-++++", {"demote_min_success_rate": 1}, "explore"),
        (STABLE + "-", {"rollback_consecutive_failures": 1}, "explore"),
    ],
)
def test_a_changed_threshold_moves_intents_at_once(change, history, policy, stage):
    assert attempt(history).stage != stage

    change(**policy)

    assert stored().stage == stage


def test_a_raised_threshold_holds_back_later_evidence(change):
    change(promote_min_attempts=7)

    assert attempt("+" * 6).stage == "explore"
    assert attempt("+").stage == "canary"


def test_the_latest_change_to_each_threshold_wins(client, settings_json):
    save(settings_json, window_size=30, promote_min_attempts=6)
    post(client, window_size=40)

    save(settings_json, window_size=30, stable_min_attempts=16)

    assert thresholds.current() == Thresholds(window_size=40, stable_min_attempts=16)


def test_a_file_caught_in_the_middle_of_a_save_promotes_nothing(settings_json):
    save(settings_json, promote_min_attempts=50)
    attempt(CANARY)

    settings_json.write_text("")
    settings_file.take_up()
    settings_json.unlink()
    settings_file.take_up()

    assert stored().stage == "explore"


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('{"policy": {\n"window_size": 9,}}', "line 2"),
        pytest.param("[" * 100_000, "not JSON", id="deep"),
        ("[]", "must look like"),
        ('{"policy": 3}', "must look like"),
        ('{"window_size": 9}', "'window_size' does not belong"),
        ('{"Policy": {"window_size": 9}}', "'Policy' does not belong"),
        ('{"policy": {"windw_size": 9}}', "windw_size"),
        ('{"policy": {"window_size": true}}', "window_size"),
        ('{"policy": {"window_size": 9, "stable_min_success_rate": 95}}', "stable_min_success"),
        ('{"policy": {"stable_min_success_rate": NaN}}', "stable_min_success"),
    ],
)
def test_a_bad_file_is_reported_and_changes_nothing(client, settings_json, content, named):
    save(settings_json, window_size=30)
    settings_json.write_text(content)

    (problem,) = client.get("/api/settings").json()["problems"]

    assert named in problem
    assert str(settings_json) in problem
    assert thresholds.current() == Thresholds(window_size=30)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_from_0_3_is_read_as_any_editor_saves_it(settings_json, encoding):
    text = '{"policy": {"window_size": 9}, "runner": {"timeout_s": 30}}\r\n'
    settings_json.write_bytes(text.encode(encoding))

    assert settings_file.take_up() == ""
    assert thresholds.current().window_size == 9


def test_a_change_that_was_rolled_back_is_taken_up_again(settings_json):
    with transaction.atomic():
        save(settings_json, window_size=9)
        transaction.set_rollback(True)

    settings_file.take_up()

    assert thresholds.current().window_size == 9


def test_the_daemon_notices_an_edit_without_being_asked(start_daemon):
    daemon = start_daemon()
    seed(daemon, "attempt('shop.read.sales', '++')")
    history = "/api/control-plane/intent-history?intent=shop.read.sales"

    (daemon.home / "settings.json").write_text('{"policy": {"promote_min_attempts": 2}}')
    (move,) = wait_until(lambda: daemon.http.get(history).json()["transition_history"])
    assert (move["to_stage"], move["actor"]) == ("canary", "settings.json")

    (daemon.home / "settings.json").write_text('{"policy": {"windw_size": 2}}')
    wait_until(lambda: "windw_size" in daemon.output)
    assert "windw_size" in daemon.cli("status").stdout
