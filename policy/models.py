from django.db import models
from django.utils import timezone

from journal import rows
from journal.errors import NotFoundError
from policy.lifecycle import Outcome, Stage, Standing
from policy.signatures import LONGEST, Signature

STAGES = [(stage.value, stage.value) for stage in Stage]


class IntentQuerySet(models.QuerySet["Intent"]):
    def named(self, signature: Signature, *, lock: bool = False) -> "Intent":
        """In a transaction nobody else can change it, since writers take turns.

        `lock` says that the caller relies on that.
        """
        if intent := rows.first(Intent, "signature = %s", str(signature)):
            return intent
        raise NotFoundError(
            f"There is no intent {signature}. `emerge intents` and icc_find list them."
        )

    def stage_counts(self) -> dict[str, int]:
        counted = dict(self.values_list("stage").annotate(models.Count("pk")))
        return {stage.value: counted.get(stage.value, 0) for stage in Stage}

    def recent_first(self) -> "IntentQuerySet":
        return self.order_by("-updated_at", "-pk")


class Intent(models.Model):
    """One kind of work, and how far it is trusted. Only `policy.registry` writes these rows."""

    signature = models.CharField(max_length=LONGEST, unique=True)
    connector = models.CharField(max_length=LONGEST, db_index=True)
    description = models.TextField(blank=True)
    stage = models.CharField(
        max_length=16, choices=STAGES, default=Stage.EXPLORE.value, db_index=True
    )
    frozen = models.BooleanField(default=False)
    composite = models.BooleanField(default=False)

    # Lifetime totals, for display.
    attempts = models.PositiveIntegerField(default=0, db_index=True)
    successes = models.PositiveIntegerField(default=0)
    human_fixes = models.PositiveIntegerField(default=0)

    # The stored form of `standing`.
    counted_attempts = models.PositiveIntegerField(default=0)
    consecutive_failures = models.PositiveIntegerField(default=0)
    recent_outcomes = models.JSONField(default=list)

    last_transition_reason = models.CharField(max_length=64, default="init")
    updated_at = models.DateTimeField(default=timezone.now, db_index=True)

    objects = IntentQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(stage__in=[stage.value for stage in Stage]), name="known_stage"
            )
        ]
        # The most used of a stage, for a session's first prompt.
        indexes = [models.Index(fields=["stage", "attempts"], name="intent_by_use")]

    def __str__(self) -> str:
        return self.signature

    @property
    def parsed(self) -> Signature:
        return Signature.parse(self.signature)

    @property
    def standing(self) -> Standing:
        window = tuple(Outcome(*outcome) for outcome in self.recent_outcomes)
        return Standing(self.counted_attempts, self.consecutive_failures, window)

    @standing.setter
    def standing(self, standing: Standing) -> None:
        self.counted_attempts = standing.attempts
        self.consecutive_failures = standing.failures_in_a_row
        self.recent_outcomes = [list(outcome) for outcome in standing.window]

    def last_move_id(self) -> int | None:
        return self.transitions.order_by("pk").values_list("pk", flat=True).last()

    def children(self) -> list["Intent"]:
        return [part.child for part in self.parts.select_related("child").order_by("position")]


class Part(models.Model):
    """A child's position in a composite."""

    composite = models.ForeignKey(Intent, models.CASCADE, related_name="parts")
    child = models.ForeignKey(Intent, models.PROTECT, related_name="part_of")
    position = models.PositiveIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["composite", "position"], name="one_child_per_position")
        ]

    def __str__(self) -> str:
        return f"{self.composite} #{self.position}"


class Transition(models.Model):
    """One change of stage, with its reason and the figures behind it."""

    intent = models.ForeignKey(Intent, models.CASCADE, related_name="transitions")
    at = models.DateTimeField(default=timezone.now)
    from_stage = models.CharField(max_length=16, choices=STAGES)
    to_stage = models.CharField(max_length=16, choices=STAGES)
    reason = models.CharField(max_length=64)
    detail = models.TextField(blank=True)
    actor = models.CharField(max_length=200)
    attempts = models.PositiveIntegerField()
    success_rate = models.FloatField(null=True)
    verify_rate = models.FloatField(null=True)
    human_fix_rate = models.FloatField(null=True)
    # A demotion that no person made or has dismissed, and that no later move has followed.
    unseen = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["id"], condition=models.Q(unseen=True), name="unseen_moves")
        ]

    def __str__(self) -> str:
        return f"{self.from_stage} to {self.to_stage}: {self.reason}"


class CountedEvidence(models.Model):
    """The id of a piece of evidence that has been counted."""

    intent = models.ForeignKey(Intent, models.CASCADE, related_name="+")
    key = models.CharField(max_length=200)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["intent", "key"], name="evidence_counts_once")
        ]

    def __str__(self) -> str:
        return self.key


class Setting(models.Model):
    """A value that can be changed while the daemon runs."""

    key = models.CharField(max_length=64, primary_key=True)
    value = models.JSONField()

    def __str__(self) -> str:
        return self.key
