"""Questions for a person, on a runner's screen or in the cockpit."""

from django.db import models
from django.utils import timezone


class QuestionState(models.TextChoices):
    ASKED = "asked"
    # A toast, for which nobody waits.
    SHOWN = "shown"
    ANSWERED = "answered"
    # A confirmation to which the person said no.
    DECLINED = "declined"
    DISMISSED = "dismissed"
    TIMED_OUT = "timed_out"
    # Its runner or the daemon went away first.
    LOST = "lost"


class QuestionQuerySet(models.QuerySet["Question"]):
    def open(self) -> "QuestionQuerySet":
        states = [QuestionState.ASKED, QuestionState.SHOWN]
        return self.filter(state__in=states, due__gt=timezone.now())

    def for_cockpit(self) -> "QuestionQuerySet":
        return self.open().filter(in_cockpit=True)

    def most_pressing(self) -> "QuestionQuerySet":
        """Questions before toasts, the oldest first, so that a new one moves no other."""
        return self.order_by("state", "pk")


class Question(models.Model):
    """Its texts are redacted. It is settled once, and a later answer changes nothing."""

    popup_id = models.CharField(max_length=32, unique=True)
    runner = models.ForeignKey("runners.Runner", models.CASCADE, null=True, related_name="+")
    in_cockpit = models.BooleanField(default=False)
    type = models.CharField(max_length=16)
    title = models.TextField(blank=True)
    body = models.TextField(blank=True)
    options = models.JSONField(default=list)
    prefill = models.TextField(blank=True)
    asked_at = models.DateTimeField(default=timezone.now)
    # The process that waits for the answer.
    daemon = models.IntegerField(null=True)
    due = models.DateTimeField()
    state = models.CharField(max_length=16, choices=QuestionState, default=QuestionState.ASKED)
    # The index of the option that was picked, since redaction may have changed its text.
    picked = models.PositiveSmallIntegerField(null=True)
    value = models.TextField(blank=True)
    attachments = models.JSONField(default=list)
    answered_by = models.CharField(max_length=200, blank=True)

    objects = QuestionQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["state", "due"], name="question_by_state")]

    def __str__(self) -> str:
        return f"{self.type} {self.popup_id} ({self.state})"

    @property
    def caption(self) -> str:
        return self.title or self.body[:200]
