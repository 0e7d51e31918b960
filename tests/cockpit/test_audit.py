import ast
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from cockpit.event_words import KINDS, Telling
from journal import events, jobs
from journal.models import Event, Job
from policy import registry
from policy.lifecycle import Stage
from policy.signatures import Signature
from tests.daemon import REPOSITORY

pytestmark = pytest.mark.django_db

PACKAGES = ["cockpit", "connectors", "emerge_site", "journal", "pipelines", "plugin", "policy"]
PACKAGES += ["runners"]


def found(client, **search):
    return [event["subject"] for event in client.get("/api/audit", search).json()["events"]]


def recorded_kinds():
    """Each text that the source gives as a kind, directly or through a helper."""
    position = {"events.record": 0, "_record": 0, "_log": 0, "_set_state": 2, "_finish": 2}
    position |= {"_announce": 0}
    for package in PACKAGES:
        for file in (REPOSITORY / package).rglob("*.py"):
            if "events.record(" not in (source := file.read_text()):
                continue
            for call in ast.walk(ast.parse(source)):
                if isinstance(call, ast.Call) and (name := ast.unparse(call.func)) in position:
                    for given in call.args[position[name] :][:1]:
                        options = [given.body, given.orelse] if hasattr(given, "body") else [given]
                        yield from (each.value for each in options if type(each) is ast.Constant)


def test_every_kind_of_event_has_its_plain_words():
    kinds = set(recorded_kinds())

    assert {"version_suspended", "user_added", "job_dead", "pattern_observed"} < kinds
    assert kinds - KINDS.keys() == set()


def test_events_read_as_sentences(client):
    signature = Signature.parse("shop.read.sales")
    registry.register(signature)
    registry.set_stage(signature, Stage.STABLE, actor="ann")
    registry.set_thresholds({"promote_min_success_rate": 0.575, "window_size": 9}, actor="ann")
    events.record("pipeline_ran", subject="shop.read.sales", actor="ann", ok=False)

    trail = client.get("/api/audit", {"actor": "ann", "calls": True}).json()["events"]

    assert [event["text"] for event in trail] == [
        "Ran the pipeline of shop.read.sales, which failed",
        "Changed the thresholds. Success for a trial: 57.5%; Recent runs that count: 9",
        "Moved shop.read.sales from Learning to Proven. Moved by hand.",
    ]


@pytest.mark.parametrize("kind", ["runner_joined", "stage_changed"])
def test_an_event_of_an_unknown_kind_or_shape_is_still_listed(kind):
    told = Telling.of(Event(kind=kind, subject="a {b}", data={}))

    assert str(told) == f"{kind.replace('_', ' ').capitalize()} a {{b}}"


def test_each_filter_narrows_the_trail_and_calls_are_hidden_unless_asked_for(client):
    for subject, kind, actor, at in [
        ("a", "intent_frozen", "ann", datetime(2026, 3, 1, 23, 59, 59, 999999, UTC)),
        ("b", "intent_deleted", "bob", datetime(2026, 3, 2, tzinfo=UTC)),
        ("c", "code_ran", "ann", datetime(2026, 3, 3, tzinfo=UTC)),
    ]:
        Event.objects.create(subject=subject, kind=kind, actor=actor, at=at)

    assert found(client) == ["b", "a"]
    assert found(client, calls=True) == ["c", "b", "a"]
    assert found(client, kind="code_ran") == ["c"]
    assert found(client, actor="ann") == found(client, until="2026-03-01") == ["a"]
    assert found(client, subject="b") == found(client, since="2026-03-02") == ["b"]


def test_an_actor_is_found_by_the_name_that_the_page_shows(client):
    events.record("intent_frozen", subject="shop.read.sales", actor="api")

    assert "shop.read.sales" in client.get("/audit", {"actor": "Token holder"}).text


def test_a_page_of_the_trail_stays_put_while_events_arrive(client):
    for subject in "abcd":
        events.record("intent_frozen", subject=subject)
    before = client.get("/api/audit", {"limit": 2}).json()["next_before"]
    events.record("intent_frozen", subject="e")

    last = client.get("/api/audit", {"limit": 2, "before": before}).json()

    assert ([event["subject"] for event in last["events"]], last["next_before"]) == (
        ["b", "a"],
        None,
    )


@pytest.mark.parametrize(
    "query", ["since=soon", "before=99999999999999999999", "since=2026-02-02&until=2026-02-01"]
)
def test_a_filter_that_cannot_be_used_is_said_so_and_not_ignored(client, query):
    events.record("intent_frozen", subject="shop.read.sales")

    page = client.get(f"/audit?{query}").text

    assert "These filters cannot be used" in page
    assert "shop.read.sales" not in page


@pytest.mark.parametrize(
    "query", ["", "actor=ann", "subject=a", "kind=job_dead", "since=2026-01-01"]
)
def test_the_trail_never_reads_through_the_calls(client, query):
    asked = []

    def listen(execute, sql, params, *rest):
        asked.append((sql, params))
        return execute(sql, params, *rest)

    with connection.execute_wrapper(listen):
        client.get(f"/api/audit?{query}")

    ((sql, params),) = asked
    cursor = connection.cursor()
    if connection.vendor == "postgresql":
        # Its planner goes by the size of the table, so it is shown what a used one looks like.
        Event.objects.bulk_create(
            Event(kind="code_ran", actor="ann", subject="a") for _ in range(2000)
        )
        cursor.execute("ANALYZE journal_event")
    plan = str(cursor.execute(f"{connection.ops.explain_prefix} {sql}", params).fetchall())
    assert ("INDEX notable_" if connection.vendor == "sqlite" else " notable_") in plan
    assert "B-TREE" not in plan


@pytest.mark.parametrize("address", ["/audit", "/jobs", "/settings"])
def test_a_page_makes_the_same_queries_and_stays_light_whatever_the_data(client, address):
    def load():
        with CaptureQueriesContext(connection) as queries:
            page = client.get(address)
        assert page.status_code == 200
        assert len(page.content) < 150_000
        return len(queries)

    when_empty = load()
    long = '"' * 9000
    for number in range(60):
        key = f"shop.read.{'x' * 150}{number}"
        jobs.enqueue("synthesis", key=key, payload={"reason": long})
        Job.objects.create(kind="crystallize", key=key, state="dead", error=long, payload=[long])
        events.record("synthesis_needed", subject=key, reason=long)

    assert load() == when_empty <= 6
