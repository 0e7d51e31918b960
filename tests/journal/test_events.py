import asyncio

import pytest
from django.db import transaction

from journal import events
from journal.fanout import hub
from journal.models import Event
from tests.journal.threads import at_once

pytestmark = pytest.mark.django_db(transaction=True)


class Reader:
    """A listener on an event loop that turns only when asked what it has heard."""

    def __init__(self, listener=None):
        self.loop = asyncio.new_event_loop()
        self._heard = []
        self.leave = self.join(listener or self._heard.append)

    def join(self, listener):
        async def subscribe():
            return hub.subscribe(listener)

        return self.loop.run_until_complete(subscribe())

    def heard(self):
        for _ in range(2):
            self.loop.run_until_complete(asyncio.sleep(0))
        return self._heard


@pytest.fixture
def reader():
    reader = Reader()
    yield reader
    reader.leave()
    reader.loop.close()


def test_an_event_is_announced_only_once_it_is_committed(reader):
    with transaction.atomic():
        event = events.record("sold", subject="shop.write.sell", actor="api", count=2)
        assert reader.heard() == []

    (heard,) = reader.heard()
    assert (heard.id, heard.kind, heard.subject) == (event.pk, "sold", "shop.write.sell")
    assert (heard.actor, heard.data) == ("api", {"count": 2})


def test_an_event_that_is_rolled_back_is_neither_kept_nor_announced(reader):
    with transaction.atomic():
        events.record("kept")
        with transaction.atomic():
            events.record("undone")
            transaction.set_rollback(True)

    assert [heard.kind for heard in reader.heard()] == ["kept"]
    assert Event.objects.get().kind == "kept"


def test_a_secret_reaches_neither_the_log_nor_a_reader(reader):
    events.record("called", args={"password": "hunter2", "by_id": {7: "east"}})

    assert Event.objects.get().data == {
        "args": {"password": "[REDACTED:secret]", "by_id": {"7": "east"}}
    }
    assert "hunter2" not in repr(reader.heard())


def test_events_from_many_threads_are_each_announced_once(reader):
    at_once(lambda _: [events.record("tick") for _ in range(25)])

    logged = [event.pk for event in Event.objects.after(0)]
    assert len(logged) == 100
    assert sorted(heard.id for heard in reader.heard()) == logged


def test_an_id_is_never_used_again():
    seen = events.record("first").pk
    Event.objects.all().delete()
    events.record("second")

    assert [event.kind for event in Event.objects.after(seen)] == ["second"]


def test_a_reader_that_left_hears_nothing(reader):
    reader.leave()
    events.record("tick")

    assert reader.heard() == []


def test_broken_readers_cost_the_writer_and_other_readers_nothing(reader):
    gone = Reader()
    gone.loop.close()
    leavers = [gone.leave, *(reader.join(lambda _: 1 / 0) for _ in range(20))]

    events.record("tick")

    assert len(reader.heard()) == 1
    for leave in leavers:
        leave()
