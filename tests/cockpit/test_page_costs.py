"""A page costs the same queries, and stays light, however much there is to show."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from journal.models import Job
from pipelines.models import Run, Span, SpanCall, Version
from plugin import conversations, deltas, risks
from plugin.models import Injection, ToolUse
from policy import registry
from policy.lifecycle import Outcome, Stage
from policy.signatures import Signature
from runners.models import Runner, Session
from runners.models.operators import OperatorEvent, Pattern, Reaction
from runners.models.questions import Question
from tests.daemon import REPOSITORY

pytestmark = pytest.mark.django_db

# A quote is written as six characters.
HEAVY = '{"region": "north"}, ' * 400
SOURCE = "def run_read(metadata, args):\n" + "    a = [1, '2', (3, 4)]\n" * 400


def add(numbers):
    """Intents with everything that a page can show of them. The first gets more of each."""
    first = registry.register(Signature.parse("shop.read.first"))
    for number in numbers:
        intent = registry.register(Signature.parse(f"shop.read.n{number}"), description=HEAVY)
        registry.set_stage(intent.parsed, Stage.STABLE, actor="test")
        for _ in range(2):
            registry.record_outcome(intent, Outcome(False))
        whole = Signature.parse(f"shop.workflow.n{number}")
        registry.compose(whole, [first.parsed, intent.parsed], actor="test")
        registry.set_stage(first.parsed, list(Stage)[number % 2 + 1], actor="test", detail=HEAVY)
        Job.objects.create(kind="errand", key=str(number), state="dead", error=HEAVY)
        for owner in (first, intent):
            Version.objects.create(
                intent=owner,
                digest=f"{number:064}",
                source=f"{SOURCE}    return {number}\n",
                metadata_text=f"intent_signature: {owner}",
                origin="agent",
            )
            texts = dict.fromkeys(["code", "stdout", "result", "error"], HEAVY)
            Run.objects.create(
                intent=owner,
                session="first",
                kind="code",
                outcome="unknown",
                args={"a": HEAVY},
                **texts,
            )
        for session in ("first", f"s{number}"):
            add_to_session(session, number)
        add_to_monitors(number)


def add_to_monitors(number):
    """A runner, and more of everything for the first one."""
    tags = [f"{n:064}" for n in range(100)]
    Runner.objects.create(name=f"r{number}", profile=f"p{number}", tags=tags, hostname=HEAVY[:255])
    first, name, given = Runner.objects.first(), f"n{number}", {"a": HEAVY}
    first.late_results.create(command_id=name, part="run_write", ok=True, summary=HEAVY[:2000])
    asked = {"title": HEAVY[:200], "body": HEAVY[:600], "options": [HEAVY[:200]] * 12}
    due = timezone.now() + timedelta(hours=1)
    Question.objects.create(
        popup_id=name, runner=first, in_cockpit=True, type="choice", due=due, **asked
    )
    times = {"ts_ms": number + 10**12, "received_ms": 0}
    event = OperatorEvent.objects.create(identity=name, profile="p0", payload=given, **times)
    Pattern.objects.create(
        key=name,
        detector="sequence",
        name=HEAVY,
        steps=[HEAVY[:100]] * 8,
        profile="p0",
        occurrences=3,
        first_ms=0,
        last_ms=0,
        event_ids=[event.pk],
        evidence=[event.fields()] * 12,
        state=["observed", "accepted"][number % 2],
        intent_signature="shop.read.first",
    )
    done = {"intent_signature": "shop.read.first", "state": "failed", "detail": HEAVY[:1000]}
    Reaction.objects.create(event_id=event.pk, profile="p0", args=given, **done)


def add_to_session(session, number):
    conversations.seen(session, str(REPOSITORY))
    agent, given = f"{session}/a{number}", {"command": HEAVY}
    span = Span.objects.create(signature="shop.read.first", session=agent, state="open", args=given)
    texts = {"tool": HEAVY, "input": given, "output": given, "error": HEAVY}
    SpanCall.objects.create(span=Span.objects.first(), call_id=str(span), **texts)
    who = {"session": session, "agent": agent}
    ToolUse.objects.create(call_id=str(span), summary=HEAVY, has_side_effects=True, **who)
    Injection.objects.create(event="UserPromptSubmit", text=HEAVY[:2000], **who)
    risks.add(session, HEAVY[:2000], delta=deltas.add(agent, HEAVY, change=True))
    entry = {"literal": "1", "repeatable": False, "source": ""}
    Session.objects.create(caller=agent).names.create(name=HEAVY, entry=entry)


TABS = ["runs", "calls", "spans", "deltas", "risks"]
ADDRESSES = [
    "/",
    "/intents",
    "/intents?q=shop&show=waiting&sort=runs",
    "/intents/shop.read.first",
    "/intents/shop.workflow.n0",
    "/intents/versions/{version}",
    "/intents/runs/{run}",
    "/sessions",
    *(f"/sessions/{tab}" for tab in TABS),
    *(f"/sessions/{tab}?session_id=first" for tab in ["summary", *TABS]),
    "/sessions/spans/{span}",
    "/sessions/spans/calls/{call}",
    "/monitors",
    "/monitors?q=p&show=offline",
    *(f"/monitors/{tab}" for tab in ["patterns", "events", "reactions", "add", "runners/r0"]),
    "/monitors/patterns/{pattern}",
    "/monitors/questions/n0",
]


def test_a_page_makes_a_fixed_number_of_queries_and_weighs_under_150_kb(client):
    def queries(address):
        url = address.format(
            version=Version.objects.last().pk,
            run=Run.objects.last().pk,
            span=Span.objects.first(),
            pattern=Pattern.objects.first().pk,
            call=SpanCall.objects.last().pk,
        )
        with CaptureQueriesContext(connection) as asked:
            page = client.get(url)
        assert page.status_code == 200, url
        assert len(page.content) < 150_000, url
        return len(asked)

    add(range(2))
    few = {address: queries(address) for address in ADDRESSES}
    add(range(2, 30))

    assert {address: queries(address) for address in ADDRESSES} == few
    assert {address: count for address, count in few.items() if count > 32} == {}
    # A preview asks for one more thing or two, depending on what the agent would be told.
    assert queries("/sessions/context") <= queries("/sessions/context?session_id=first") <= 50
