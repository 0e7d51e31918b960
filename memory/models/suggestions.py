"""What discovery found, and what a person made of it."""

from enum import StrEnum

from django.db import models

from policy.models import Intent


class State(StrEnum):
    WAITING = "waiting"
    ADOPTED = "adopted"
    DISMISSED = "dismissed"


class SuggestionQuerySet(models.QuerySet["Suggestion"]):
    def in_state(self, state: State) -> "SuggestionQuerySet":
        """The best first."""
        rows = self.filter(decided=state != State.WAITING, intent__isnull=state != State.ADOPTED)
        return rows.order_by("-score", "pk")

    def waiting(self) -> "SuggestionQuerySet":
        return self.in_state(State.WAITING)


class Suggestion(models.Model):
    # The start of a digest of its routine's key.
    name = models.CharField(max_length=16, unique=True)
    routine = models.JSONField()
    score = models.FloatField()
    # The `Search.home` that it was last found in.
    home = models.CharField(max_length=64)
    # It is no longer found, but logs have gone that may have held it.
    outlived_logs = models.BooleanField(default=False)
    decided = models.BooleanField(default=False)
    # Whoever deletes the intent does not want it offered again, so that leaves it dismissed.
    intent = models.ForeignKey(Intent, models.SET_NULL, null=True, related_name="+")

    objects = SuggestionQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> State:
        if self.intent_id:
            return State.ADOPTED
        return State.DISMISSED if self.decided else State.WAITING


class Search(models.Model):
    """The last search of one home's logs."""

    # A digest of its path.
    home = models.CharField(max_length=64, unique=True)
    # For a digest of each log's path, one of its sizes and times, taken before it was read.
    stamps = models.JSONField()
    result = models.JSONField()
    finished_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.home


class Rerun(models.Model):
    """One row while discovery reruns at each session's end, and none otherwise."""

    # Blank for the daemon's own, with its overrides.
    home = models.TextField(blank=True)
    overrides = models.JSONField(null=True)

    def __str__(self) -> str:
        return self.home
