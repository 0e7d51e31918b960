import pytest

from journal import jobs
from journal.models import Event, Job
from policy import registry
from policy.lifecycle import Outcome
from policy.signatures import Signature

pytestmark = pytest.mark.django_db


def attempt(name, outcomes):
    intent = registry.register(Signature.parse(name))
    for outcome in outcomes:
        registry.record_outcome(intent, Outcome(outcome == "+"))


def post(client, path, body=""):
    return client.post(path, body, content_type="application/json")


def error_of(response, status):
    assert (response.status_code, response.json()["ok"]) == (status, False)
    return response.json()["error"]


def dead_job():
    jobs.enqueue("errand", key="one", max_attempts=1)
    job = jobs.claim(["errand"])
    jobs.fail(job, "It broke.")
    return job


def test_the_policy_lists_intents_most_recently_used_first(client):
    attempt("shop.read.sales", "+++++")
    attempt("crm.read.leads", "++")

    policy = client.get("/api/policy").json()

    assert (policy["ok"], policy["intent_count"]) == (True, 2)
    assert [(i["key"], i["stage"], i["still_needed"]) for i in policy["intents"]] == [
        ("crm.read.leads", "explore", ["3 more attempts"]),
        ("shop.read.sales", "canary", ["10 more attempts"]),
    ]


@pytest.mark.parametrize("query", ["connector=SHOP", "offset=1&limit=1"])
def test_the_policy_can_be_filtered_and_paged(client, query):
    for name in ("crm.read.leads", "shop.read.sales", "crm.read.deals"):
        attempt(name, "+")

    intents = client.get(f"/api/policy?{query}").json()["intents"]

    assert [intent["key"] for intent in intents] == ["shop.read.sales"]


def test_the_status_counts_intents_and_jobs(client):
    attempt("shop.read.sales", "+")
    dead_job()

    status = client.get("/api/status").json()

    assert (status["stage_counts"]["explore"], status["job_counts"]["dead"]) == (1, 1)
    assert status["last_event_id"] == Event.objects.latest("pk").pk


def test_the_history_gives_each_move_with_its_reason(client):
    attempt("shop.read.sales", "+++++--")

    history = client.get("/api/control-plane/intent-history?intent=Shop.Read.Sales").json()

    assert [(move["to_stage"], move["reason"]) for move in history["transition_history"]] == [
        ("canary", "promotion_threshold_met"),
        ("explore", "two_consecutive_failures"),
    ]
    assert history["last_demotion"] == history["transition_history"][-1]


def test_saved_thresholds_apply_at_once(client):
    attempt("shop.read.sales", "++")

    saved = post(client, "/api/settings", {"policy": {"promote_min_attempts": 2}}).json()

    assert saved["settings"]["policy"]["promote_min_attempts"] == 2
    assert client.get("/api/settings").json() == saved
    assert client.get("/api/policy").json()["intents"][0]["stage"] == "canary"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ('{"policy": ', "not valid JSON"),
        (b'{"policy": "\xff"}', "not valid JSON"),
        ("", "body"),
        ("[]", "body"),
        ({"policy": 3}, "policy"),
        ({"policy": {}, "polcy": {}}, "polcy"),
        ({"policy": {"window_size": 0}}, "window_size"),
        ({"policy": {"promote_min_attempts": 2, "windw_size": 5}}, "windw_size"),
    ],
)
def test_bad_settings_are_refused_by_name_and_change_nothing(client, body, named):
    before = client.get("/api/settings").json()

    assert named in error_of(post(client, "/api/settings", body), 400)
    assert client.get("/api/settings").json() == before


@pytest.mark.parametrize(
    ("path", "status", "named"),
    [
        ("/api/policy?offset=-1", 400, "offset"),
        ("/api/policy?limit=many", 400, "limit"),
        ("/api/policy?limit=" + "9" * 30, 400, "limit"),
        ("/api/jobs?state=asleep", 400, "state"),
        ("/api/control-plane/intent-history", 400, "intent"),
        ("/api/control-plane/intent-history?intent=sales", 400, "connector.mode.name"),
        ("/api/control-plane/intent-history?intent=shop.read.no", 404, "shop.read.no"),
        ("/api/nowhere", 404, "/api/openapi.json"),
    ],
)
def test_a_bad_request_is_told_what_was_wrong(client, path, status, named):
    assert named in error_of(client.get(path), status)


def test_a_dead_job_is_listed_and_can_be_retried_once(client):
    dead = dead_job()
    (listed,) = client.get("/api/jobs?state=dead&kind=errand").json()["jobs"]
    assert (listed["id"], listed["error"]) == (dead.pk, "It broke.")

    retried = post(client, f"/api/jobs/{dead.pk}/retry").json()["job"]

    assert Job.objects.get().pk == retried["id"]
    assert retried["state"] == "queued"
    assert "no job" in error_of(post(client, f"/api/jobs/{dead.pk}/retry"), 404)
    assert "only a dead" in error_of(post(client, f"/api/jobs/{retried['id']}/retry"), 409)


def test_the_routes_are_described_by_openapi(client):
    assert "/api/policy" in client.get("/api/openapi.json").json()["paths"]


def test_an_intent_is_frozen_and_unfrozen_under_the_route_names_of_0_3(client):
    attempt("shop.read.sales", "+")
    key = {"key": "shop.read.sales"}

    assert post(client, "/api/control-plane/policy/freeze", key).json()["intent"]["frozen"]
    attempt("shop.read.sales", "++++")
    assert client.get("/api/policy").json()["intents"][0]["stage"] == "explore"

    thawed = post(client, "/api/control-plane/policy/unfreeze", key).json()["intent"]
    assert (thawed["frozen"], thawed["stage"]) == (False, "canary")


@pytest.mark.parametrize(
    ("route", "fields", "status", "named"),
    [
        ("run", {"arguments": {}}, 400, "arguments"),
        ("run", {"args": {"n": float("nan")}}, 400, "NaN"),
        ("run", {"idempotency_key": "\udcff"}, 400, "idempotency_key"),
        ("run", {"intent_signature": "sales"}, 400, "connector.mode.name"),
        ("run", {"text_args": {"n": "1"}}, 404, "no pipeline yet"),
        ("approve", {"version": "%"}, 404, "no such version"),
        ("reject", {}, 409, "no pending version"),
        ("rollback", {}, 409, "no active version"),
        ("rollback", {"intent_signature": "shop.read.no"}, 404, "no intent"),
        ("resolve", {"run_id": 0}, 400, "run_id"),
        ("resolve", {"run_id": 10**30}, 400, "run_id"),
    ],
)
def test_a_bad_request_about_a_pipeline_is_told_what_was_wrong(
    client, route, fields, status, named
):
    attempt("shop.read.sales", "+")
    body = {"intent_signature": "shop.read.sales"} | fields

    assert named in error_of(post(client, f"/api/pipelines/{route}", body), status)
