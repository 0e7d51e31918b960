"""What the hooks remember. `session` is the client's session. `agent` is a caller: the same for the
main agent, and the session, a slash and its own id for a subagent.
"""

from django.db import models
from django.utils import timezone

from policy.signatures import LONGEST


def session_of(agent: str) -> str:
    return agent.partition("/")[0]


def agents_of(session: str, field: str) -> models.Q:
    """The main agent and its subagents. Unlike `startswith`, a range can use an index."""
    return models.Q(**{field: session}) | models.Q(
        **{f"{field}__gt": f"{session}/", f"{field}__lt": f"{session}0"}
    )


class Conversation(models.Model):
    """A Claude Code session."""

    session = models.CharField(max_length=200, unique=True)
    folder = models.TextField()
    started_at = models.DateTimeField(default=timezone.now)
    seen_at = models.DateTimeField(default=timezone.now, db_index=True)
    ended_at = models.DateTimeField(null=True)
    prompts = models.PositiveIntegerField(default=0)
    compactions = models.PositiveIntegerField(default=0)
    # The model has been told of the deltas up to this id.
    deltas_told = models.BigIntegerField(default=0)
    shell_digest = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return self.session


class Told(models.Model):
    """Something that an agent's context holds already, so that it is not said twice."""

    agent = models.CharField(max_length=200)
    key = models.CharField(max_length=300)
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "key"], name="told_once")]

    def __str__(self) -> str:
        return self.key


class Injection(models.Model):
    """Text that a hook put into an agent's context, exactly."""

    session = models.CharField(max_length=200, db_index=True)
    agent = models.CharField(max_length=200)
    event = models.CharField(max_length=32)
    text = models.TextField()
    at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"{self.event} in {self.agent}"


class UseState(models.TextChoices):
    STARTED = "started"
    DONE = "done"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    DENIED = "denied"


class ToolUse(models.Model):
    """One call of any tool. By it a call to Emerge is traced to its agent and its folder."""

    call_id = models.CharField(max_length=200, unique=True)
    session = models.CharField(max_length=200, db_index=True)
    agent = models.CharField(max_length=200)
    folder = models.TextField()
    # As the client names it, except that Emerge's own tools lose their prefix.
    tool = models.TextField()
    # The start of its command, path or signature, redacted.
    summary = models.TextField(blank=True)
    has_side_effects = models.BooleanField()
    state = models.CharField(max_length=16, choices=UseState, default=UseState.STARTED)
    # The digest of the question that the client was told to ask, and whether it then did.
    question = models.CharField(max_length=64, blank=True)
    prompted = models.BooleanField(default=False)
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["session", "agent", "at"],
                condition=~models.Q(agent=models.F("session")),
                name="uses_by_subagents",
            )
        ]

    def __str__(self) -> str:
        return f"{self.tool} {self.summary}"


class Level(models.TextChoices):
    # A change that failed, or that nothing has checked.
    CRITICAL = "core_critical"
    # A change that was checked.
    SECONDARY = "core_secondary"
    # A read or a task.
    PERIPHERAL = "peripheral"


class Verification(models.TextChoices):
    VERIFIED = "verified"
    UNVERIFIED = "unverified"
    DEGRADED = "degraded"


class Reconciled(models.TextChoices):
    CONFIRM = "confirm"
    CORRECT = "correct"
    RETRACT = "retract"


class DeltaQuerySet(models.QuerySet["Delta"]):
    def changes(self) -> "DeltaQuerySet":
        return self.exclude(level=Level.PERIPHERAL)

    def unreconciled(self) -> "DeltaQuerySet":
        return self.filter(reconcile_outcome="")


class Delta(models.Model):
    """Something that a session did, and how far that has been checked."""

    session = models.CharField(max_length=200, db_index=True)
    agent = models.CharField(max_length=200)
    signature = models.CharField(max_length=LONGEST, blank=True)
    message = models.TextField()
    level = models.CharField(max_length=16, choices=Level)
    verification_state = models.CharField(max_length=16, choices=Verification)
    reconcile_outcome = models.CharField(max_length=16, choices=Reconciled, blank=True)
    at = models.DateTimeField(default=timezone.now)

    objects = DeltaQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(
                fields=["session", "id"],
                condition=~models.Q(level="peripheral"),
                name="changes_of_session",
            ),
            models.Index(fields=["id"], condition=~models.Q(level="peripheral"), name="changes"),
        ]

    def __str__(self) -> str:
        return f"d{self.pk}"

    @property
    def provisional(self) -> bool:
        return self.level == Level.CRITICAL and not self.reconcile_outcome


class RiskStatus(models.TextChoices):
    OPEN = "open"
    HANDLED = "handled"
    SNOOZED = "snoozed"


EVERY_SESSION = ""


class RiskQuerySet(models.QuerySet["Risk"]):
    def concerning(self, session: str) -> "RiskQuerySet":
        return self.filter(session__in=[session, EVERY_SESSION])

    def open(self) -> "RiskQuerySet":
        return self.filter(handled_at=None).exclude(snoozed_until__gt=timezone.now())


class Risk(models.Model):
    """Something that may be wrong, until someone says that it is handled."""

    session = models.CharField(max_length=200, blank=True)
    signature = models.CharField(max_length=LONGEST, blank=True)
    text = models.TextField()
    source_delta = models.ForeignKey(Delta, models.SET_NULL, null=True, related_name="risks")
    # The run or span that raised it, whose settling handles it.
    cause = models.CharField(max_length=64, blank=True, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)
    snoozed_until = models.DateTimeField(null=True)
    handled_at = models.DateTimeField(null=True)
    handled_reason = models.TextField(blank=True)

    objects = RiskQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["handled_at", "session"], name="risks_open"),
            models.Index(fields=["session", "id"], name="risks_of_session"),
        ]

    def __str__(self) -> str:
        return f"r{self.pk}"

    @property
    def status(self) -> RiskStatus:
        if self.handled_at:
            return RiskStatus.HANDLED
        asleep = self.snoozed_until and self.snoozed_until > timezone.now()
        return RiskStatus.SNOOZED if asleep else RiskStatus.OPEN
