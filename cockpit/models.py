from django.db import models
from django.utils import timezone

from journal.models import Watcher


class ActionState(models.TextChoices):
    # In a person's tray.
    STAGED = "staged"
    QUEUED = "queued"
    # A watcher has printed it for the agent.
    DELIVERED = "delivered"
    APPLIED = "applied"
    FAILED = "failed"


class ActionQuerySet(models.QuerySet["Action"]):
    def tray_of(self, owner: str) -> "ActionQuerySet":
        return self.filter(state=ActionState.STAGED, owner=owner).order_by("pk")

    def submitted(self) -> "ActionQuerySet":
        return self.exclude(state=ActionState.STAGED)

    def queued(self) -> "ActionQuerySet":
        return self.filter(state=ActionState.QUEUED).order_by("pk")

    def unheld(self) -> "ActionQuerySet":
        """A hold ends with the process that has it, so nothing need release one."""
        return self.exclude(holder__in=Watcher.objects.running().values("instance"))


class Action(models.Model):
    """Something that a person asked of the daemon or of the agent."""

    type = models.CharField(max_length=64)
    payload = models.JSONField()
    for_agent = models.BooleanField()
    owner = models.CharField(max_length=200)
    # The panel that staged it, as `connector/file.html`.
    panel = models.CharField(max_length=500, blank=True)
    # What the person was shown.
    summary = models.TextField()
    detail = models.TextField(blank=True)
    detail_is_diff = models.BooleanField(default=False)

    state = models.CharField(max_length=16, choices=ActionState, default=ActionState.STAGED)
    # When it was staged or, from then on, submitted.
    at = models.DateTimeField(default=timezone.now)
    submission = models.CharField(max_length=32, blank=True, db_index=True)
    position = models.PositiveIntegerField(default=0)
    # Why it failed, or what the agent said of it.
    note = models.TextField(blank=True)

    # The name and the instance of the last watcher to take it, and how many have.
    watcher = models.CharField(max_length=100, blank=True)
    holder = models.CharField(max_length=64, blank=True)
    takers = models.PositiveIntegerField(default=0)
    delivered_at = models.DateTimeField(null=True, db_index=True)

    objects = ActionQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["state", "id"], name="action_by_state")]

    def __str__(self) -> str:
        return f"{self.type} ({self.state})"

    @property
    def action_id(self) -> str:
        return f"{self.submission}:{self.position}" if self.submission else ""


class SessionSummary(models.Model):
    """One session with its subagents, whether or not hooks saw it. `session_list` keeps it."""

    session = models.CharField(max_length=200, unique=True)
    folder = models.TextField(blank=True)
    started_at = models.DateTimeField(default=timezone.now)
    seen_at = models.DateTimeField(default=timezone.now, db_index=True)
    # How many it has, and between which ids, so that finding them reads no other part of history.
    runs = models.PositiveBigIntegerField(default=0)
    first_run = models.BigIntegerField(null=True)
    last_run = models.BigIntegerField(null=True)
    spans = models.PositiveBigIntegerField(default=0)
    first_span = models.BigIntegerField(null=True)
    last_span = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        return self.session
