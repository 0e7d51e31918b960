"""The Sessions screen with none, with many, and for someone who may only look."""

import html
import re
from importlib import import_module

import pytest
from django.apps import apps

from cockpit import people
from cockpit.models import SessionSummary
from journal import events
from pipelines.models import Run, Span
from plugin import conversations, deltas, kernels, risks
from plugin.models import Reconciled
from policy import registry
from policy.signatures import Signature

pytestmark = pytest.mark.django_db


def run_in(session, **fields):
    return Run.objects.create(session=session, **{"kind": "code", "outcome": "success"} | fields)


def test_each_empty_tab_says_what_would_fill_it(client):
    for tab, words in {
        "": "emerge plugin install",
        "/runs": "icc_exec",
        "/calls": "emerge plugin install",
        "/spans": "icc_span_open",
        "/deltas": "Writes are listed here",
        "/risks": "Add your own",
        "/context": "emerge plugin install",
        "/summary?session_id=default": "icc_exec",
    }.items():
        assert words in client.get(f"/sessions{tab}").text, tab


def test_sessions_at_risk_come_first_and_paging_reaches_every_one(client):
    names = [f"job {number:02}?" for number in range(60)]
    for name in names:
        run_in(name)
    risks.add(names[7], "It may have paid twice")

    seen, address = [], [""]
    while address:
        page = client.get(f"/sessions{html.unescape(address[0])}").text
        seen += re.findall(r">(job \d+\?)</a>", page)
        address = re.findall(r'id="older" class="button" href="([^"]+)"', page)

    assert seen == [names[7], *reversed(names)]


def test_the_history_from_before_an_upgrade_is_listed_as_it_would_have_been(client):
    for session in ("one", "two", "one/helper", "two"):
        run_in(session)
        Span.objects.create(session=session, signature="shop.read.x", state="success")
    counted = ["session", "runs", "first_run", "last_run", "spans", "first_span", "last_span"]
    kept = set(SessionSummary.objects.values_list(*counted))
    SessionSummary.objects.all().delete()

    import_module("cockpit.migrations.0002_session_summaries").summarise_history(apps, None)

    assert set(SessionSummary.objects.values_list(*counted)) == kept
    for route, name in {"exec-events": "events", "spans": "spans"}.items():
        found = client.get(f"/api/control-plane/{route}?session_id=one").json()[name]
        assert [each["session_id"] for each in found] == ["one/helper", "one"]


def test_an_unknown_write_needs_you_once_and_a_snoozed_risk_not_at_all(client):
    intent = registry.register(Signature.parse("shop.write.pay"))
    for outcome in ("unknown", "failure"):
        run_in("one", intent=intent, change="it is a write", outcome=outcome)
    risks.update(risks.add("", "Later"), "snooze", actor="ann")

    needs = client.get("/api/overview").json()["needs"]

    assert (needs["counts"]["unknown_writes"], needs["counts"]["risks"]) == (1, 1)
    assert "shop.write.pay failed" in needs["risks"][0]["text"]


def test_someone_who_may_only_look_is_offered_no_change(client, monkeypatch):
    run_in("one")
    deltas.add("one", "It paid", change=True)
    risks.add("one", "It may have paid twice")

    def offers():
        pages = [client.get(f"/sessions/{tab}?session_id=one").text for tab in ("deltas", "risks")]
        return ['hx-post="/sessions' in page for page in pages]

    assert offers() == [True, True]
    monkeypatch.setattr(people, "LINK_HOLDER", people.Person("vic", may_change=False))
    assert offers() == [False, False]


def test_what_happens_in_a_session_reads_as_sentences_in_the_audit(client):
    conversations.seen("one", "/shop")
    events.record("session_compacted", subject="one", trigger="auto")
    events.record("question_answered", subject="one", action="decline")
    delta, risk = deltas.add("one", "It paid"), risks.add("one", "Paid twice")
    risks.update(risk, "handle", reason="Refunded", actor="ann")
    deltas.reconcile(str(delta), Reconciled.CORRECT, actor="ann")
    kernels.reset("one", full=True, actor="ann")
    conversations.end("one", "other")

    assert [event["text"] for event in reversed(client.get("/api/audit").json()["events"])] == [
        "Started the session one. /shop",
        "Compacted the context of the session one, which was full",
        "Passed on a no to Emerge's question, in the session one",
        f"Raised the risk {risk}. Paid twice",
        f"Handled the risk {risk}. Refunded",
        f"Found that delta {delta} had to be fixed",
        "Reset the session one. Its deltas and risks were cleared too",
        "Ended the session one",
    ]
