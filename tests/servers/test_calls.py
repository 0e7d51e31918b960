"""A call from another daemon runs at most once."""

from types import SimpleNamespace

from journal.cluster import calls, membership


def test_a_repeat_that_waited_out_a_long_freeze_does_not_run(monkeypatch):
    ran, now = [], 0.0
    wire = SimpleNamespace(send=lambda message, to: None)
    monkeypatch.setattr(membership, "joined", SimpleNamespace(wire=wire))
    monkeypatch.setattr(calls, "time", SimpleNamespace(monotonic=lambda: now))
    monkeypatch.setattr(calls, "_threads", SimpleNamespace(submit=lambda work, *args: work(*args)))
    request = calls._Request("frozen", lambda: ran.append(now))

    calls.take(1, request)
    now = 3600.0
    calls.take(1, request)

    assert ran == [0.0]
