"""The Profile screen's pages, with much to show and with odd things to show."""

import html
import re
from datetime import date

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from cockpit.event_words import KINDS
from memory.mining import plans
from memory.models.messages import Message
from memory.models.profile import Generation, Receipt, Rule, Status
from memory.models.sync import Link
from memory.profile import generations
from tests.daemon import REPOSITORY

pytestmark = pytest.mark.django_db

LONG = "Keep the words of this rather long rule in view. " * 10
TABS = ["", "/served", "/review", "/generations", "/mining"]


def rule(number, text=LONG, status=Status.ACTIVE, **more):
    given = {"kind": "explicit", "origin": "mined", "implication": text} | more
    name = f"r-{number:010}"
    return Rule.objects.create(rule_id=name, text=f"{number} {text}", status=status, **given)


def quote(about, numbers, text=LONG[:200]):
    where = {"host": "claude", "date": date(2026, 1, 1), "project": "/work/shop", "text": text}
    Receipt.objects.bulk_create(
        Receipt(rule=about, mark=str(n), session=f"session-{n}", **where) for n in numbers
    )


def serve():
    return generations.switch("Mined (full)", actor="test")


def shown(client, address):
    page = client.get(address)
    assert page.status_code == 200, address
    return html.unescape(re.sub(r"<[^>]*>", "", page.text))


def test_pages_stay_light_and_make_a_fixed_number_of_queries(client):
    def add(numbers, switches):
        for number in numbers:
            quote(rule(2 * number), range(4))
            quote(rule(2 * number + 1, status=Status.PENDING), range(4))
            said = {"key": str(number), "date": date(2026, 1, 1), "text": f"{number} {LONG * 10}"}
            Message.objects.create(host="claude", session=str(number), **said)
            if number < switches:
                serve()
        quote(Rule.objects.get(rule_id="r-0000000000"), numbers)
        plans.approve(plans.both()[plans.Mode.FULL].plan_hash, actor="test")
        return serve()

    def costs(generation):
        ones = ["/rules/r-0000000000", f"/generations/{generation}", "?show=all&q=words"]
        for address in ["/", *(f"/profile{rest}" for rest in TABS + ones)]:
            with CaptureQueriesContext(connection) as asked:
                page = client.get(address)
            assert (page.status_code, len(page.content) < 150_000) == (200, True), address
            yield len(asked)

    quote(rule(0), [-1])
    serve()
    few = list(costs(add(range(4, 16), switches=0)))

    assert list(costs(add(range(16, 500), switches=40))) == few
    assert Generation.objects.count() > 20


def test_the_rules_that_do_not_fit_are_named_beside_the_text(client):
    for number in range(12):
        rule(number)
    serve()

    text, _, rest = shown(client, "/profile/served").partition("Did not fit")

    served, left_out = (set(re.findall(r"(\d+) Keep", part)) for part in (text, rest))
    assert served and left_out and not served & left_out
    assert len(served | left_out) == 12


def test_what_was_typed_stays_text_and_hides_nothing(client):
    odd = "<script>alert(1)</script> \u202egnp.exe"
    served = rule(1, odd, project=f"/{odd}")
    quote(served, [1], odd)
    quote(rule(2, odd, Status.PENDING, replaces=served, doubts=[odd]), [1], odd)
    name = serve()

    pages = ["", "/review", "/generations", f"/generations/{name}", f"/rules/{served}"]
    for address in ["/", *(f"/profile{rest}" for rest in pages)]:
        page = client.get(address).text
        assert r"&lt;/script&gt; \u202egnp.exe" in page, address
        assert "<script>alert" not in page and "\u202e" not in page.partition('id="edit"')[0]


def test_a_yes_is_for_the_wording_that_was_shown(client):
    candidate = rule(1, "Use tabs.", Status.PENDING)
    seen = re.search(r'name="seen" value="(\w+)"', client.get("/profile/review").text)[1]
    Rule.objects.update(text="Use spaces.")

    refusal = client.post(f"/profile/rules/{candidate}/approve", {"seen": seen})

    assert "changed since you saw it" in refusal.text
    assert not Rule.objects.active().exists()


def test_a_generation_says_how_each_rule_changed(client):
    moved, backed = rule(1, "Use tabs."), rule(2, "Be brief.")
    serve()
    Rule.objects.filter(pk=moved.pk).update(project="/work/shop")
    quote(backed, range(2))

    page = shown(client, f"/profile/generations/{serve()}")

    assert "Rescoped: 1 · Evidence changed: 1" in page
    assert "Scope: everywhere → /work/shop" in page
    assert "weak: no quote → explicit, 2 sessions" in page


def test_an_old_offer_to_mend_the_profile_rolls_nothing_back(client):
    for number in range(2):
        rule(number)
        serve()

    assert client.post("/profile/rollback").status_code == 409
    assert Rule.objects.active().count() == 2


def test_a_lapsed_rule_is_told_apart_from_a_retired_one(client):
    rule(1, "Lapsed one.", Status.RETIRED)
    client.post(f"/profile/rules/{rule(2, 'Retired one.')}/retire")

    for wanted in ("Lapsed", "Retired"):
        page = shown(client, f"/profile?show={wanted.lower()}")
        assert set(re.findall(r"(\w+) one\.", page)) == {wanted}


@pytest.mark.parametrize(
    ("address", "status"),
    [
        *((tab, 200) for tab in TABS),
        ("?page=99999999999999999999", 200),
        ("?domain=cooking", 400),
        ("?q=%00", 400),
        ("/served?domain=work.casual", 400),
        ("/generations?before=99999999999999999999", 400),
        ("/generations/abc%00def", 404),
        ("/rules/r-%00", 404),
    ],
)
def test_an_empty_profile_or_a_bad_address_gives_a_page(client, address, status):
    assert client.get(f"/profile{address}").status_code == status


def test_a_blank_form_forgets_nothing(client):
    quote(rule(1), [1])

    assert "Give a session" in client.post("/profile/mining/forget", {"everything": "on"}).text
    assert Receipt.objects.exists()


def test_forgetting_says_when_it_reaches_other_machines(client):
    quote(rule(1), [1, 2])
    assert "every machine" not in client.get("/profile/mining").text

    Link.objects.create(remote="/remote.git", branch="profile", poll_interval_seconds=300)

    assert "every machine" in client.get("/profile/mining").text
    for form in ({}, {"session": "session-1"}):
        assert "every machine" in client.post("/profile/mining/forget", form).text


def test_every_event_of_the_profile_has_its_plain_words():
    source = "".join(file.read_text() for file in (REPOSITORY / "memory").rglob("*.py"))
    kinds = set(re.findall(r'\b(?:_?record|set_status|_link)\([^"\n]*\s*"(\w+_\w+)"', source))

    assert {"rule_mined", "generation_switched", "profile_sync_joined"} < kinds
    assert {*kinds, "rule_retired", "rule_rejected"} - KINDS.keys() == set()
