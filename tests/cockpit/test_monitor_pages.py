"""What the Monitors pages show, and to whom."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from cockpit import people
from cockpit.event_words import KINDS
from journal.models import Event
from pipelines.models import Run
from policy import registry
from policy.signatures import Signature
from runners import enrolment, fleet, popups
from runners.models import Runner
from runners.models.enrolments import Enrolment
from runners.operators import intake

pytestmark = pytest.mark.django_db


@pytest.fixture
def runner():
    """With a pattern, and a message that waits in the cockpit."""
    admitted, _ = fleet.admit(profile="desk", hostname="desk")
    for _ in range(3):
        intake.take({"app": "shop", "event_type": "paid"}, runner=admitted, origin="runner")
    popups.ask(None, popups.Spec(type="toast", body="Done"))
    return admitted


def test_someone_who_may_only_look_is_offered_no_change(client, monkeypatch, runner):
    addresses = ["", "/add", "/patterns", f"/runners/{runner}"]

    def offers():
        return {'hx-post="/monitors' in client.get(f"/monitors{end}").text for end in addresses}

    assert offers() == {True}
    monkeypatch.setattr(people, "LINK_HOLDER", people.Person("vic", may_change=False))
    assert offers() == {False}
    assert not Enrolment.objects.exists()


def test_a_thousand_runners_are_paged_searched_and_filtered(client):
    Runner.objects.bulk_create(
        Runner(name=f"r{n:03}", profile=f"p{n}", tags=[f"t{n % 100}x"], build="old" * (n < 2))
        for n in range(1000)
    )
    Runner.objects.filter(name="r999").update(revoked_at=timezone.now())

    def listed(query):
        return re.findall(r'href="/monitors/runners/(\w+)"', client.get(f"/monitors?{query}").text)

    assert listed("page=2") == [f"r{n:03}" for n in range(25, 50)]
    assert listed("q=t7x") == [f"r{n}07" for n in range(10)]
    assert (listed("show=outdated"), listed("show=revoked")) == (["r000", "r001"], ["r999"])
    refusal = client.post("/monitors/update")
    assert (refusal.status_code, "0 of 2. r000: It is offline" in refusal.text) == (409, True)


def test_a_code_that_nobody_used_is_shown_as_expired(client):
    issued, _ = enrolment.issue(lifetime=timedelta(0), actor="ann")

    assert "No machine used the code" in client.get(f"/monitors/add?enrolment={issued.pk}").text


@pytest.mark.parametrize(
    "address",
    [
        "?show=x",
        "/add?enrolment=x",
        "/runners/x",
        "/questions/x",
        "/patterns/9",
        "/events?before=0",
    ],
)
def test_a_wrong_address_is_explained(client, address):
    page = client.get(f"/monitors{address}")

    assert (page.status_code in (400, 404), "Nothing to show" in page.text) == (True, True)


def test_a_late_result_stands_beside_its_unknown_write(client, runner):
    intent = registry.register(Signature.parse("shop.write.pay"))
    run = Run.objects.create(intent=intent, kind="pipeline", outcome="unknown", runner=runner.name)
    runner.late_results.create(
        subject=intent.signature, run_id=run.pk, part="run_write", ok=True, summary="paid carol 7"
    )

    for address in (f"/intents/{intent}", f"/intents/runs/{run.pk}", f"/monitors/runners/{runner}"):
        assert "paid carol 7" in client.get(address).text


def test_what_happens_on_runners_reads_as_sentences_in_the_audit(client, runner):
    (toast,) = client.get("/api/questions").json()["questions"]
    popups.dismiss_in_cockpit(toast["popup_id"], actor="ann")
    fleet.revoke(runner, actor="ann")

    assert {*Event.objects.values_list("kind", flat=True)} <= KINDS.keys()
    assert [event["text"] for event in reversed(client.get("/api/audit").json()["events"])] == [
        f"Added the runner {runner}. desk",
        "Found the pattern shop.paid. Done 3 times in shop: paid.",
        "Showed a message in the cockpit. Done",
        "Closed a popup. Done",
        f"Revoked the runner {runner}",
    ]
