"""The work of mining. Each piece is named by what went into it, and so is done once."""

from django.db import models
from django.utils import timezone


class Segment(models.Model):
    """Some messages of one host. They never change: forgetting one deletes the segment."""

    digest = models.CharField(max_length=64, unique=True)
    host = models.CharField(max_length=16)
    first_date = models.DateField()
    last_date = models.DateField()
    tokens = models.PositiveIntegerField()
    # Its evidence, once a report has passed the gate.
    evidence = models.JSONField(null=True)

    def __str__(self) -> str:
        return self.digest[:8]


class Reduction(models.Model):
    """The rules that passed the gate for one set of reports."""

    digest = models.CharField(max_length=64, unique=True)
    segments = models.ManyToManyField(Segment, related_name="reductions")
    rules = models.JSONField()

    def __str__(self) -> str:
        return self.digest[:8]


class Approval(models.Model):
    """A person's yes to a plan. There is at most one: that of the newest plan."""

    digest = models.CharField(max_length=64, unique=True)
    mode = models.CharField(max_length=16)
    segments = models.ManyToManyField(Segment, related_name="approvals")
    at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.digest[:12]
