"""A page costs the same queries, and stays light, however much there is to show."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from journal.models import Job
from pipelines.models import Run, Version
from policy import registry
from policy.lifecycle import Outcome, Stage
from policy.signatures import Signature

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
                intent=owner, kind="code", outcome="unknown", args={"a": HEAVY}, **texts
            )


@pytest.mark.parametrize(
    "address",
    [
        "/",
        "/intents",
        "/intents?q=shop&show=waiting&sort=runs",
        "/intents/shop.read.first",
        "/intents/shop.workflow.n0",
        "/intents/versions/{version}",
        "/intents/runs/{run}",
    ],
)
def test_a_page_makes_a_fixed_number_of_queries_and_weighs_under_150_kb(client, address):
    def queries():
        url = address.format(version=Version.objects.last().pk, run=Run.objects.last().pk)
        with CaptureQueriesContext(connection) as asked:
            page = client.get(url)
        assert page.status_code == 200
        assert len(page.content) < 150_000
        return len(asked)

    add(range(2))
    few = queries()
    add(range(2, 30))

    assert queries() == few <= 30
