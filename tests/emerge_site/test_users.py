import json
import subprocess

import pytest
from django.urls import get_resolver

from emerge_site import throttle
from tests.daemon import EMERGE, PATIENCE_S
from tests.emerge_site.people import PASSWORD, Visitor, csrf_token, new_user

ANOTHER = "quince by the river"


@pytest.fixture
def visitor(daemon):
    with Visitor(daemon) as client:
        yield client


@pytest.fixture(scope="module")
def staff(daemon):
    return new_user(daemon, staff=True)


def trail(daemon, **search):
    return daemon.http.get("/api/audit", params=search).json()["events"]


def user_command(daemon, *words, typed=""):
    return subprocess.run(
        [EMERGE, "user", *words], input=typed, env=daemon.env, capture_output=True, text=True
    )


def addresses(patterns, prefix="/"):
    for each in patterns:
        if hasattr(each, "url_patterns"):
            yield from addresses(each.url_patterns, prefix + str(each.pattern))
        else:
            yield prefix + str(each.pattern)


def test_the_command_adds_lists_changes_and_removes_a_user(daemon, visitor):
    added = user_command(daemon, "add", "zoë", "--staff", "--password-stdin", typed=f"{PASSWORD}\n")
    assert added.stdout == "Added zoë, who can change and run.\n"
    assert "zoë" in user_command(daemon, "list").stdout

    user_command(daemon, "password", "zoë", "--password-stdin", typed=ANOTHER)
    assert visitor.try_password("zoë", PASSWORD).status_code == 403
    assert visitor.try_password("zoë", ANOTHER).status_code == 302

    assert json.loads(user_command(daemon, "remove", "zoë", "--json").stdout) == {"ok": True}
    assert "There is no user" in user_command(daemon, "remove", "zoë").stderr
    assert [event["text"] for event in trail(daemon, subject="zoë", actor="api")] == [
        "Removed the user zoë",
        "Changed the password of zoë",
        "Added the user zoë, who can change and run things",
    ]


def test_a_superuser_made_by_manage_py_can_change_things(daemon, visitor):
    words = ("createsuperuser", "--noinput", "--username", "root.1", "--email", "r@example.com")
    assert daemon.manage(*words, DJANGO_SUPERUSER_PASSWORD=PASSWORD).returncode == 0

    assert visitor.sign_in("root.1").post("/api/settings", json={}).status_code == 200
    assert [event["actor"] for event in trail(daemon, subject="root.1")] == ["manage.py"]


@pytest.mark.parametrize(
    ("name", "password", "cause"),
    [
        ("ann", "short", "too short"),
        ("ann", "password123", "too common"),
        ("<b>ann</b>", PASSWORD, "cannot be a user's name"),
        ("", PASSWORD, "cannot be a user's name"),
        ("Emerge", PASSWORD, "audit trail already uses"),
    ],
)
def test_a_bad_name_or_a_weak_password_is_refused(daemon, name, password, cause):
    reply = daemon.http.post("/api/users", json={"name": name, "password": password})

    assert reply.status_code == 400
    assert cause in reply.json()["error"]


def test_a_name_is_not_given_twice(daemon, staff):
    reply = daemon.http.post("/api/users", json={"name": staff, "password": ANOTHER})

    assert reply.status_code == 409


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/audit?kind=signed_in", "/audit?kind=signed_in"),
        ("https://elsewhere.example/", "/"),
        ("//elsewhere.example", "/"),
        ("/\\elsewhere.example", "/"),
        ("/\t/elsewhere.example", "/"),
        ("javascript:alert(1)", "/"),
    ],
)
def test_signing_in_leads_on_only_to_our_own_pages(daemon, visitor, wanted, reached):
    visitor.get(daemon.http.post("/api/sign-in-link").json()["link"])

    assert visitor.get("/sign-in", params={"next": wanted}).headers["location"] == reached


def test_guessing_is_stopped_until_the_password_is_set_again(daemon, visitor):
    name = new_user(daemon, staff=True)
    assert [visitor.try_password(name, "a guess").status_code for _ in range(5)] == [403] * 5

    refused = visitor.try_password(name)
    assert refused.status_code == 429
    assert 0 < int(refused.headers["retry-after"]) <= 300
    assert len(trail(daemon, kind="sign_in_refused", subject=name)) == 5

    daemon.http.post("/api/users/password", json={"name": name, "password": ANOTHER})
    assert visitor.try_password(name, ANOTHER).status_code == 302


def test_one_address_cannot_try_name_after_name_until_five_minutes_have_passed(monkeypatch):
    limit = throttle.Throttle()
    monkeypatch.setattr(throttle, "monotonic", lambda: 1000)
    for number in range(30):
        limit.count(f"name{number}", "here")

    with pytest.raises(throttle.TooManyTriesError, match="in 5 minutes"):
        limit.count("another", "here")
    limit.count("another", "there")
    monkeypatch.setattr(throttle, "monotonic", lambda: 1301)
    limit.count("another", "here")


def test_a_password_typed_as_the_name_is_not_logged(daemon, visitor):
    visitor.try_password("hunter2-by-mistake", "x")

    (event, *_) = trail(daemon, kind="sign_in_refused")
    assert event["text"] == "Refused a sign-in as someone who is not a user, from 127.0.0.1"


def test_signing_out_ends_the_session_for_any_copy_of_its_cookie(daemon, visitor, staff):
    copy = dict(visitor.sign_in(staff).cookies)
    visitor.post("/sign-out")
    visitor.cookies = copy

    assert visitor.get("/api/status").status_code == 401
    assert [event["kind"] for event in trail(daemon, actor=staff, limit=2)] == [
        "signed_out",
        "signed_in",
    ]


@pytest.mark.parametrize(("route", "more"), [("password", {"password": ANOTHER}), ("remove", {})])
def test_a_new_password_or_a_removal_ends_sessions_and_streams(daemon, visitor, route, more):
    name = new_user(daemon, staff=False)
    with visitor.sign_in(name).stream("GET", "/api/events", timeout=PATIENCE_S) as stream:
        daemon.http.post(f"/api/users/{route}", json={"name": name, **more}).raise_for_status()

        assert b"user_" not in stream.read()
    assert visitor.get("/api/status").status_code == 401


def test_a_viewer_can_look_but_no_route_lets_them_change_or_run(daemon, visitor):
    name = new_user(daemon, staff=False)
    visitor.sign_in(name)
    routes = set(addresses(get_resolver().url_patterns)) - {"/health", "/sign-in", "/sign-out"}
    assert {"/api/pipelines/run", "/settings/save"} < routes

    assert visitor.get("/api/policy").status_code == 200
    for route in routes:
        for method in ("POST", "PUT", "DELETE"):
            reply = visitor.request(method, route, json={})
            assert reply.status_code in (401, 405) or "can look, but not" in reply.text, route
    assert visitor.post("/sign-out").status_code == 302


@pytest.mark.parametrize("route", ["/api/settings", "/settings/save", "/sign-out"])
def test_a_cookie_changes_nothing_without_its_csrf_token(daemon, visitor, route):
    visitor.get(daemon.http.post("/api/sign-in-link").json()["link"])
    visitor.get("/jobs")
    with Visitor(daemon) as other:
        other.get(daemon.http.post("/api/sign-in-link").json()["link"])
        anothers = csrf_token(other.get("/jobs"))

    for headers in ({}, {"X-CSRFToken": anothers}, {"Authorization": "Basic eDp5"}):
        reply = visitor.post(route, json={}, headers=headers)
        assert reply.status_code == 403
        assert "CSRF" in reply.json()["error"]


def test_the_sign_in_form_needs_its_csrf_token_too(visitor, staff):
    reply = visitor.post("/sign-in", data={"username": staff, "password": PASSWORD})

    assert (reply.status_code, visitor.get("/api/status").status_code) == (403, 401)
    assert "This form had expired" in reply.text


def test_behind_a_tls_proxy_signing_in_works_and_the_cookie_is_secure(daemon, visitor, staff):
    visitor.headers["Origin"] = daemon.url.replace("http:", "https:")
    reply = visitor.try_password(staff)

    assert reply.status_code == 302
    assert any("Secure" in cookie for cookie in reply.headers.get_list("set-cookie"))


def test_a_missing_static_file_shows_a_stranger_nothing_of_the_cockpit(visitor):
    reply = visitor.get("/static/nothing.css")

    assert reply.status_code == 404
    assert "Action queue" not in reply.text
