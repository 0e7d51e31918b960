from django.db import models
from django.utils import timezone

# Each call leaves one of these, so they far outnumber the rest.
PER_CALL_KINDS = ("code_ran", "pipeline_ran", "span_opened", "span_closed")
# One term for each, because SQLite does not match a partial index against a bound IN list.
_NOTABLE = models.Q(*(~models.Q(kind=kind) for kind in PER_CALL_KINDS))


class EventQuerySet(models.QuerySet["Event"]):
    def after(self, event_id: int) -> "EventQuerySet":
        return self.filter(pk__gt=event_id).order_by("pk")

    def notable(self) -> "EventQuerySet":
        return self.filter(_NOTABLE)


class Event(models.Model):
    """Something that happened. Ids only grow, so a reader resumes from the last one it saw."""

    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=64)
    actor = models.CharField(max_length=200)
    subject = models.CharField(max_length=200, blank=True)
    data = models.JSONField(default=dict)

    objects = EventQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["subject", "id"], name="event_by_subject"),
            models.Index(fields=["actor", "id"], name="event_by_actor"),
            # The audit trail's filters. A call writes to none of these.
            models.Index(fields=["id", "at"], condition=_NOTABLE, name="notable_events"),
            models.Index(fields=["kind", "id"], condition=_NOTABLE, name="notable_by_kind"),
            models.Index(fields=["actor", "id"], condition=_NOTABLE, name="notable_by_actor"),
            models.Index(fields=["subject", "id"], condition=_NOTABLE, name="notable_by_subject"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.subject}"


class JobState(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    DEAD = "dead"


class JobQuerySet(models.QuerySet["Job"]):
    def unfinished(self) -> "JobQuerySet":
        return self.filter(state__in=[JobState.QUEUED, JobState.RUNNING])


class Job(models.Model):
    """Work for later, delivered at least once."""

    kind = models.CharField(max_length=64)
    key = models.CharField(max_length=300)
    payload = models.JSONField(default=dict)
    state = models.CharField(max_length=16, choices=JobState, default=JobState.QUEUED)
    attempts = models.PositiveIntegerField(default=0)
    max_attempts = models.PositiveIntegerField(default=3)
    # When a queued job may start, or when a running job's lease ends.
    due = models.DateTimeField(default=timezone.now)
    # The process that claimed it last.
    daemon = models.IntegerField(null=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = JobQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "key"],
                condition=models.Q(state__in=["queued", "running"]),
                name="one_unfinished_job_per_key",
            )
        ]
        indexes = [
            models.Index(fields=["state", "kind", "due"], name="job_by_due"),
            models.Index(fields=["state", "id"], name="job_by_state"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.key} ({self.state})"


class WatcherState(models.TextChoices):
    RUNNING = "running"
    STOPPED = "stopped"
    # Its heartbeats ended without a goodbye.
    LOST = "lost"


class WatcherQuerySet(models.QuerySet["Watcher"]):
    def running(self) -> "WatcherQuerySet":
        return self.filter(state=WatcherState.RUNNING)


class Watcher(models.Model):
    """A reader of the event log on an agent's behalf. The row outlives its process."""

    name = models.CharField(max_length=100, unique=True)
    target = models.CharField(max_length=100)
    # Random for each process.
    instance = models.CharField(max_length=64)
    pid = models.PositiveIntegerField(default=0)
    state = models.CharField(max_length=16, choices=WatcherState, default=WatcherState.RUNNING)
    started_at = models.DateTimeField(default=timezone.now)
    seen_at = models.DateTimeField(default=timezone.now)
    # The id of the last event that it dealt with, and how far the log went beyond that.
    position = models.BigIntegerField(default=0)
    behind = models.BigIntegerField(default=0)
    events_delivered = models.BigIntegerField(default=0)

    objects = WatcherQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name
