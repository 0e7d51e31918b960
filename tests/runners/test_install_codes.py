import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from runners import distribution, reach
from tests.daemon import wait_until
from tests.emerge_site.people import Visitor, new_user
from tests.runners.machine import invite, new_profile, state_of

DOWNLOADS = [
    "/runner-install.sh",
    "/runner-install.ps1",
    "/runner-dist/runner.tar.gz",
    "/runner-dist/runner.tar.gz.sha256",
]


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def enrol(daemon, invitation, **body):
    return daemon.http.post("/runner/enrol", headers=bearer(invitation["code"]), json=body)


def test_a_code_lets_in_only_one_of_many_that_race_for_it(daemon):
    invitation = invite(daemon)
    assert state_of(daemon, invitation) == "waiting"

    with ThreadPoolExecutor(6) as threads:
        replies = list(threads.map(lambda _: enrol(daemon, invitation), range(6)))

    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 5
    assert state_of(daemon, invitation) == "enrolled"
    stored = daemon.stored()
    assert invitation["code"].encode() not in stored


def test_spent_expired_and_unknown_codes_each_get_their_own_refusal(daemon):
    spent, expired = invite(daemon), invite(daemon, expires_in_s=0.01)
    enrol(daemon, spent)
    wait_until(lambda: state_of(daemon, expired) == "expired")

    for code, status, words in [
        (spent["code"], 409, "has been used"),
        (expired["code"], 410, "expired at"),
        ("guess", 401, "no such enrolment code"),
    ]:
        replies = [daemon.http.get(path, headers=bearer(code)) for path in DOWNLOADS]
        for reply in [*replies, enrol(daemon, {"code": code})]:
            assert (reply.status_code, words in reply.text) == (status, True)


def test_downloads_take_a_code_a_runners_token_or_the_daemons(daemon):
    token = enrol(daemon, invite(daemon)).json()["token"]
    for secret in (invite(daemon)["code"], token, daemon.token):
        replies = [daemon.http.get(path, headers=bearer(secret)) for path in DOWNLOADS]
        assert [reply.status_code for reply in replies] == [200] * 4
        assert replies[3].text.split()[0] == hashlib.sha256(replies[2].content).hexdigest()
    with Visitor(daemon) as stranger:
        assert {stranger.get(path).status_code for path in DOWNLOADS} == {401}


def test_the_archive_has_the_same_bytes_whenever_it_is_made():
    assert distribution.current.__wrapped__() == distribution.current.__wrapped__()


def test_the_machines_profile_comes_before_the_codes_and_tags_add_up(daemon):
    own = new_profile()
    reply = enrol(daemon, invite(daemon, tags=["cuda12"]), profile=own, tags=["REVIT"]).json()

    assert (reply["runner_profile"], reply["tags"]) == (own, ["cuda12", "revit"])
    assert own in daemon.http.get("/api/control-plane/runner-profiles").json()["profiles"]


def test_machines_that_share_a_host_name_do_not_share_a_profile(daemon):
    name = new_profile()

    def profile_of(machine_id, hostname=f"Zoë's {name}"):
        invitation = invite(daemon, profile="")
        return enrol(daemon, invitation, hostname=hostname, machine_id=machine_id).json()[
            "runner_profile"
        ]

    assert [profile_of("a"), profile_of("b")] == [f"zoe-s-{name}", f"zoe-s-{name}-2"]
    assert daemon.cli("runner-revoke", f"zoe-s-{name}").returncode == 0
    assert [profile_of("c"), profile_of("a")] == [f"zoe-s-{name}-3", f"zoe-s-{name}"]
    assert profile_of("d", "LOCAL").startswith("local-")


@pytest.mark.parametrize(
    "wrong", [{"profile": "default"}, {"profile": "local"}, {"profile": "a;b"}, {"tags": ["a b"]}]
)
def test_a_bad_profile_or_tag_is_refused_and_spends_nothing(daemon, wrong):
    invitation = invite(daemon)

    for reply in (
        daemon.http.post("/api/runners/enrolments", json=wrong),
        enrol(daemon, invitation, **wrong),
    ):
        assert (reply.status_code, "cannot be a" in reply.json()["error"]) == (400, True)
    assert state_of(daemon, invitation) == "waiting"


def test_a_profile_of_several_runners_is_not_revoked_at_one_stroke(daemon):
    profile = new_profile()
    ids = [enrol(daemon, invite(daemon, profile=profile)).json()["runner_id"] for _ in range(2)]

    refusal = daemon.http.post("/api/runners/revoke", json={"runner": profile})

    assert refusal.status_code == 409
    assert all(name in refusal.json()["error"] for name in ids)


def test_someone_who_may_only_look_gets_no_code(daemon):
    with Visitor(daemon) as viewer:
        viewer.sign_in(new_user(daemon, staff=False))

        assert viewer.get("/api/runners").status_code == 200
        assert viewer.get("/api/control-plane/runner-install-url").status_code == 403
        assert viewer.post("/api/runners/enrolments", json={}).status_code == 403
        assert viewer.get("/runner-install.sh").status_code == 401
    given = daemon.http.get("/api/control-plane/runner-install-url", params={"profile": "cad-win"})
    assert given.json()["profile"] == "cad-win"


def test_the_command_prints_both_lines_and_how_to_open_up_a_loopback_daemon(daemon):
    printed = daemon.cli("runner-install-url", "--target-profile", "cad-win", "--pretty")
    reply = json.loads(daemon.cli("runner-install-url", "--tag", "gpu", "--json").stdout)

    assert "runner-install.sh" in printed.stdout and "runner-install.ps1" in printed.stdout
    assert "loopback only" in printed.stderr and "--bind 0.0.0.0" in printed.stderr
    assert (reply["team_lead_url"], reply["loopback_only"]) == (daemon.url, True)
    assert reply["tags"] == ["gpu"]


def test_the_public_address_comes_before_the_requests_and_plain_http_is_warned_of(settings):
    settings.EMERGE_PUBLIC_URL = ""
    asked = reach.of("http://lead.example:8789")
    settings.EMERGE_PUBLIC_URL = "https://emerge.example"
    public = reach.of("http://127.0.0.1:8789")

    assert (asked.url, asked.loopback_only) == ("http://lead.example:8789", False)
    assert "plain HTTP" in asked.warnings[0]
    assert (public.url, public.warnings) == ("https://emerge.example", [])


def test_a_public_address_is_warned_of_on_loopback_unless_the_request_came_by_it(new_daemon):
    daemon = new_daemon(EMERGE_PUBLIC_URL="https://lead.example:8790").start()

    (warning,) = invite(daemon)["warnings"]
    proxied = daemon.http.post("/api/runners/enrolments", json={}, headers={"Host": "lead.example"})

    assert "only if a proxy or a tunnel" in warning and "--bind 0.0.0.0" in warning
    assert proxied.json()["warnings"] == []


def test_a_tokens_fingerprint_is_recognised_and_opens_nothing(daemon):
    token = enrol(daemon, invite(daemon)).json()["token"]
    fingerprint = hashlib.sha256(token.encode()).hexdigest()[:32]

    def status(path, secret):
        return daemon.http.get(path, headers=bearer(secret)).status_code

    asked = [status("/runner/enrolled", each) for each in (fingerprint, fingerprint[:1], "0" * 32)]
    assert asked == [200, 401, 401]
    assert {status(path, fingerprint) for path in DOWNLOADS} == {401}
