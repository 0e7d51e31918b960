"""The one way in for operator events, whichever door they came through."""

import hashlib
import secrets
import socket
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

from django.db import IntegrityError, transaction
from django.db.models import Max
from django.dispatch import Signal

from journal import cluster
from journal.cluster import calls
from journal.errors import InvalidInputError
from journal.redaction import redact, redact_json
from runners.models.machines import Runner
from runners.models.operators import OperatorEvent, Pattern, Reaction, Repeat
from runners.operators import detectors, patterns, profiles, reports, schema
from runners.operators.schema import Arrival
from runners.remote import event_form

Origin = Literal["runner", "local", "pipeline"]
KEPT_EVENTS, KEPT_REACTIONS = 100_000, 20_000
# For a pattern that nobody decides about, and that is not seen again.
_FORGOTTEN_AFTER_MS = 30 * 24 * 3600 * 1000
_TIDY_EVERY = 256

# Sent with `event` and the `patterns` that it showed, once for each event, after it is committed.
event_taken = Signal()


def take(event: Mapping[str, Any], *, runner: Runner | None, origin: Origin) -> None:
    """Store an event and look for patterns. A repeat of a sender's message_id does nothing."""
    try:
        event_form.check_storable(event)
        event_form.check_fields(shaped := profiles.applied_to(event))
    except event_form.MalformedError as error:
        raise InvalidInputError(str(error)) from None
    row = _row(Arrival.of(shaped), runner, origin)
    try:
        with transaction.atomic():
            row.save()
            if handle := reports.HANDLERS.get(row.kind):
                handle(row)
            found = detectors.findings(row) if row.counted else []
            shown = [patterns.note(row, finding) for finding in found]
            if row.pk % _TIDY_EVERY == 0:
                _tidy()
    except IntegrityError:
        if OperatorEvent.objects.filter(identity=row.identity).exists():
            return
        raise
    # The lead acts on all, so that a machine's runs keep their order and its questions take turns.
    if not cluster.leads() and cluster.reachable(lead := cluster.leader()):
        calls.tell(partial(_announce, row, shown), to=lead, lane="operator events")
    else:
        _announce(row, shown)


def _announce(event: OperatorEvent, shown: list[Pattern]) -> None:
    # The event is taken, whatever becomes of acting on it. Django logs a receiver's failure.
    event_taken.send_robust(None, event=event, patterns=shown)


def lateness_ms(event: OperatorEvent) -> int:
    """How far from now it may have happened."""
    return abs(schema.now_ms() - event.ts_ms) + event.doubt_ms


def is_undated(event: OperatorEvent) -> bool:
    return event.ts_ms - event.doubt_ms == event_form.UNDATED_MS


def _row(arrival: Arrival, runner: Runner | None, origin: Origin) -> OperatorEvent:
    if runner:
        # Whatever its emitters call the machine, a runner is one machine.
        machine, machine_id = f"runner:{runner.name}", runner.name
    else:
        machine_id = redact(arrival.machine_id or socket.gethostname())[:200]
        machine = f"local:{machine_id}"
    # Each emitter may number its own events from 1.
    sender = [machine, arrival.app.lower(), arrival.session_id]
    sent_as = "\0".join([*sender, arrival.message_id or secrets.token_hex()])
    payload = redact_json(arrival.payload)
    layer = payload.get("layer")
    doubt_ms = max(arrival.ts_ms - (arrival.earliest_ms or arrival.ts_ms), 0)
    role = arrival.session_role.lower()
    return OperatorEvent(
        identity=hashlib.sha256(sent_as.encode()).hexdigest()[:32],
        # A pipeline on a runner reaches the daemon through that runner's outbox.
        origin="pipeline" if arrival.origin == "pipeline" else origin,
        runner=runner.name if runner else "",
        profile=runner.profile if runner else "",
        machine=machine,
        machine_id=machine_id,
        kind=arrival.type,
        app=redact(arrival.app).lower()[:100],
        event_type=redact(arrival.event_type)[:100],
        layer=str(layer)[:100] if isinstance(layer, str | int) else "",
        session_id=redact(arrival.session_id)[:200],
        session_role=role,
        source=arrival.source if arrival.source in ("file", "command") else "",
        payload=payload,
        ts_ms=arrival.ts_ms,
        doubt_ms=doubt_ms,
        received_ms=schema.now_ms(),
        counted=bool(arrival.app and arrival.event_type)
        and arrival.type not in reports.HANDLERS
        and role != schema.MONITOR_ROLE
        and doubt_ms <= detectors.WINDOW_MS,
    )


def _tidy() -> None:
    bounds = ((OperatorEvent, KEPT_EVENTS), (Repeat, KEPT_EVENTS), (Reaction, KEPT_REACTIONS))
    for model, kept in bounds:
        newest = model.objects.aggregate(newest=Max("pk"))["newest"] or 0
        model.objects.filter(pk__lte=newest - kept).delete()
    # One that the operator was asked about stays, or they would be asked again.
    unasked = Pattern.objects.undecided().filter(asked=False)
    unasked.filter(last_ms__lt=schema.now_ms() - _FORGOTTEN_AFTER_MS).delete()
