from typing import Any

from django.db import models
from django.utils import timezone

from policy.signatures import LONGEST


class OperatorEvent(models.Model):
    """Something that happened on an operator's machine. Its text is stored redacted."""

    # The digest of its sender and its message_id.
    identity = models.CharField(max_length=32, unique=True)
    # runner, local or pipeline.
    origin = models.CharField(max_length=16)
    # Both are blank for the daemon's own machine.
    runner = models.CharField(max_length=64, blank=True)
    profile = models.CharField(max_length=64, blank=True)
    # What the detectors tell machines apart by, and what people call this one.
    machine = models.CharField(max_length=220)
    machine_id = models.CharField(max_length=200)

    # 0.3's `type`.
    kind = models.CharField(max_length=64)
    app = models.CharField(max_length=100, blank=True)
    event_type = models.CharField(max_length=100, blank=True)
    layer = models.CharField(max_length=100, blank=True)
    session_id = models.CharField(max_length=200, blank=True)
    session_role = models.CharField(max_length=64, blank=True)
    # `file` or `command`, if it was a line of a followed source.
    source = models.CharField(max_length=16, blank=True)
    payload = models.JSONField(default=dict)

    # When it happened, by its machine's clock, and how much earlier that may really have been.
    ts_ms = models.BigIntegerField()
    doubt_ms = models.BigIntegerField(default=0)
    received_ms = models.BigIntegerField()
    # Whether the detectors look at it.
    counted = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["machine", "app", "counted", "ts_ms"], name="operator_window"),
            models.Index(fields=["profile", "ts_ms"], name="operator_activity"),
        ]

    def __str__(self) -> str:
        return f"{self.app} {self.event_type or self.kind}"

    def fields(self) -> dict[str, Any]:
        """As its sender wrote it. Hints and triggers match these, and take arguments from them."""
        named = {
            "ts_ms": self.ts_ms,
            "machine_id": self.machine_id,
            "runner_profile": self.profile,
            "session_id": self.session_id,
            "session_role": self.session_role,
            "app": self.app,
            "event_type": self.event_type,
            "payload": self.payload,
        }
        return {name: value for name, value in named.items() if value != ""}


class Repeat(models.Model):
    """A machine did one thing twice. One row a minute, so that no flood makes these many."""

    app = models.CharField(max_length=100)
    event_type = models.CharField(max_length=100)
    minute = models.BigIntegerField()
    machine = models.CharField(max_length=220)
    machine_id = models.CharField(max_length=200)
    first_ms = models.BigIntegerField()
    second_ms = models.BigIntegerField()
    event_ids = models.JSONField(default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["app", "event_type", "minute", "machine"], name="one_repeat_a_minute"
            )
        ]

    def __str__(self) -> str:
        return f"{self.app} {self.event_type} on {self.machine_id}"


class Detector(models.TextChoices):
    FREQUENCY = "frequency"
    ERROR_RATE = "error_rate"
    CROSS_MACHINE = "cross_machine"
    SEQUENCE = "sequence"
    # An agent on the runner said so.
    SUGGESTION = "suggestion"


class PatternState(models.TextChoices):
    OBSERVED = "observed"
    ACCEPTED = "accepted"
    DISMISSED = "dismissed"


class PatternQuerySet(models.QuerySet["Pattern"]):
    def undecided(self) -> "PatternQuerySet":
        return self.filter(state=PatternState.OBSERVED)

    def accepted(self) -> "PatternQuerySet":
        return self.filter(state=PatternState.ACCEPTED)

    def whole(self) -> "PatternQuerySet":
        """Without those that are only a step of a sequence."""
        return self.filter(part_of=None)


class Pattern(models.Model):
    """Work that an operator repeats. There is one row for it however often it is seen."""

    # The digest of what makes two sightings the same pattern.
    key = models.CharField(max_length=32, unique=True)
    detector = models.CharField(max_length=16, choices=Detector)
    name = models.TextField()
    app = models.CharField(max_length=100, blank=True)
    # The event types, in order.
    steps = models.JSONField(default=list)
    layer = models.CharField(max_length=100, blank=True)
    # Where it was first seen. Blank for the daemon's own machine.
    profile = models.CharField(max_length=64, blank=True)
    part_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="parts")

    occurrences = models.PositiveBigIntegerField()
    machine_ids = models.JSONField(default=list)
    first_ms = models.BigIntegerField()
    last_ms = models.BigIntegerField()
    # The latest events that showed it, and a copy that outlives them.
    event_ids = models.JSONField(default=list)
    evidence = models.JSONField(default=list)

    state = models.CharField(max_length=16, choices=PatternState, default=PatternState.OBSERVED)
    # Only a suggestion until it is accepted.
    intent_signature = models.CharField(max_length=LONGEST)
    asked = models.BooleanField(default=False)
    decided_by = models.CharField(max_length=200, blank=True)
    decided_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = PatternQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["app", "detector", "last_ms"], name="pattern_by_app"),
            models.Index(fields=["intent_signature", "state"], name="pattern_by_intent"),
            models.Index(fields=["state", "last_ms"], name="pattern_by_state"),
            models.Index(fields=["profile", "created_at"], name="pattern_by_profile"),
        ]

    def __str__(self) -> str:
        return self.name


class ReactionState(models.TextChoices):
    # Its intent is not proven yet.
    SILENT = "silent"
    ASKING = "asking"
    DECLINED = "declined"
    UNANSWERED = "unanswered"
    WAITING = "waiting"
    RUNNING = "running"
    RAN = "ran"
    FAILED = "failed"
    UNKNOWN = "unknown"
    # The event was not fit to act on, or the pipeline could not start. Nothing ran.
    SKIPPED = "skipped"
    REFUSED = "refused"


class Reaction(models.Model):
    """What the daemon did about an event that matched a pipeline's trigger."""

    # Not a key, since events are dropped sooner.
    event_id = models.BigIntegerField()
    profile = models.CharField(max_length=64, blank=True)
    machine_id = models.CharField(max_length=200)
    intent_signature = models.CharField(max_length=LONGEST)
    version = models.CharField(max_length=12)
    stage = models.CharField(max_length=16)
    args = models.JSONField(default=dict)
    state = models.CharField(max_length=16, choices=ReactionState, db_index=True)
    # Why nothing ran, or the start of the result or the error.
    detail = models.TextField(blank=True)
    confirmed_by = models.CharField(max_length=200, blank=True)
    # The process that deals with it.
    daemon = models.IntegerField(null=True)
    # Of a write.
    run_id = models.BigIntegerField(null=True)
    at = models.DateTimeField(default=timezone.now)
    # When it was cleared to run.
    queued_at = models.DateTimeField(null=True)
    # When its state last changed.
    settled_at = models.DateTimeField(auto_now=True)

    class Meta:
        indexes = [
            models.Index(fields=["profile", "id"], name="reaction_by_profile"),
            models.Index(fields=["intent_signature", "queued_at"], name="reaction_by_intent"),
            models.Index(fields=["intent_signature", "settled_at"], name="reaction_settled"),
        ]

    def __str__(self) -> str:
        return f"{self.intent_signature} {self.state}"
