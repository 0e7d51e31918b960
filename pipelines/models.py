import uuid
from pathlib import Path

from django.db import models
from django.utils import timezone

from policy.models import Intent
from policy.signatures import LONGEST
from runners.places import ON_RUNNER, Place

ANYWHERE = ""


class Placed(models.Model):
    """Where something ran, or may run. All four are blank for a version that runs anywhere."""

    place_key = models.CharField(max_length=16, blank=True)
    folder = models.TextField(blank=True)
    python = models.TextField(blank=True)
    profile = models.CharField(max_length=64, blank=True)

    class Meta:
        abstract = True

    @property
    def on_runner(self) -> bool:
        """Then the profile is the place, and the folder only that of whoever called."""
        return self.place_key.startswith(ON_RUNNER)

    @property
    def where(self) -> str:
        return f"the runner profile {self.profile}" if self.on_runner else self.folder

    @property
    def place(self) -> Place:
        return Place(Path(self.folder), self.python, self.profile, self.place_key)

    @place.setter
    def place(self, place: Place) -> None:
        self.place_key, self.folder = place.key, str(place.folder)
        self.python, self.profile = place.python, place.profile


class Origin(models.TextChoices):
    CRYSTALLIZED = "crystallized"
    AGENT = "agent"
    PERSON = "person"
    LEGACY = "legacy"
    HUB = "hub"
    PACKAGE = "package"
    DISCOVERED = "discovered"


# A person wrote or approved these, so nothing replaces one unasked.
VOUCHED_FOR = (Origin.PERSON, Origin.LEGACY, Origin.HUB, Origin.PACKAGE, Origin.DISCOVERED)


class VersionState(models.TextChoices):
    PENDING = "pending"
    ACTIVE = "active"
    # A newer version took its place.
    RETIRED = "retired"
    # It did not pass its gate.
    FAILED = "failed"
    # A person turned it down or rolled it back.
    REJECTED = "rejected"


class VersionQuerySet(models.QuerySet["Version"]):
    def active(self) -> "VersionQuerySet":
        return self.filter(state=VersionState.ACTIVE)

    def active_in(self, place_key: str) -> "VersionQuerySet":
        return self.active().filter(place_key__in=[place_key, ANYWHERE])

    def pending(self) -> "VersionQuerySet":
        return self.filter(state=VersionState.PENDING)

    def waiting(self) -> "VersionQuerySet":
        """Those that a person's approval would put to work."""
        suspended = models.Q(state=VersionState.ACTIVE, suspended_reason__gt="")
        return self.filter(models.Q(state=VersionState.PENDING) | suspended)

    def current(self) -> "VersionQuerySet":
        return self.filter(state__in=[VersionState.ACTIVE, VersionState.PENDING])


class Version(Placed):
    """A pipeline's exact text, which never changes, and how far that text is trusted."""

    intent = models.ForeignKey(Intent, models.CASCADE, related_name="versions")
    digest = models.CharField(max_length=64)
    source = models.TextField(blank=True)
    metadata_text = models.TextField()
    origin = models.CharField(max_length=16, choices=Origin)
    created_at = models.DateTimeField(default=timezone.now)
    # The code that the agent sent, with holes where it varied, and the runs that it was proved on.
    template = models.TextField(blank=True)
    cases = models.JSONField(default=list)
    # The ids of the spans that its steps were learned from, and whether each found nothing.
    span_cases = models.JSONField(default=dict)
    findings = models.JSONField(default=list)
    # The file that all those runs came from, and the digest of its text then.
    script = models.TextField(blank=True)
    script_digest = models.CharField(max_length=64, blank=True)

    state = models.CharField(max_length=16, choices=VersionState, default=VersionState.PENDING)
    # What a rollback of the successor brings back.
    replaced_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="replaced")
    # A change that it was seen to make, although its text shows none.
    observed_change = models.TextField(blank=True)
    # What went wrong with this same text for others who share it through the hub.
    team_warning = models.TextField(blank=True)

    failures_in_a_row = models.PositiveIntegerField(default=0)
    suspended_reason = models.TextField(blank=True)
    # The newest run's id at that moment.
    suspended_after = models.BigIntegerField(default=0)
    # The id of the transition by which that took its intent down from stable, if it did.
    demotion = models.BigIntegerField(null=True)
    shadow_passes = models.PositiveIntegerField(default=0)
    # Runs up to this id say nothing about what it should return now.
    judged_after = models.BigIntegerField(default=0)
    # The columns of its last good result.
    columns = models.JSONField(null=True)
    # What the agent's own way usually cost, when this version was activated.
    long_way_ms = models.FloatField(null=True)
    long_way_characters = models.PositiveIntegerField(null=True)

    objects = VersionQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["intent", "place_key", "digest"], name="one_version"),
            models.UniqueConstraint(
                fields=["intent", "place_key"],
                condition=models.Q(state="active"),
                name="one_active_version_per_place",
            ),
        ]
        indexes = [models.Index(fields=["state", "suspended_reason"], name="version_waiting")]

    def __str__(self) -> str:
        return self.digest[:12]

    @property
    def standing(self) -> str:
        """Its state, in which `suspended` is told apart from `active`."""
        suspended = self.suspended_reason and self.state == VersionState.ACTIVE
        return "suspended" if suspended else self.state


class RunKind(models.TextChoices):
    CODE = "code"
    PIPELINE = "pipeline"
    SHADOW = "shadow"


class RunOutcome(models.TextChoices):
    RUNNING = "running"
    SUCCESS = "success"
    FAILURE = "failure"
    # A write whose worker was lost, and the same once a person has looked into it.
    UNKNOWN = "unknown"
    RESOLVED = "resolved"


class RunQuerySet(models.QuerySet["Run"]):
    def successful(self) -> "RunQuerySet":
        return self.filter(outcome=RunOutcome.SUCCESS)

    def samples(self, place_key: str) -> "RunQuerySet":
        """The agent's own successful code in a place, newest first.

        What is learned from these needs no approval, and the gate runs them again, so none is
        imported.
        """
        own = self.successful().filter(kind=RunKind.CODE, place_key=place_key, legacy_key="")
        return own.order_by("-pk")

    def imported(self) -> "RunQuerySet":
        return self.filter(legacy_key__gt="")

    def keyed(self, key: str) -> "RunQuerySet":
        # The second condition lets the query use the partial index.
        return self.filter(idempotency_key=key).exclude(idempotency_key="") if key else self.none()

    def last_id(self) -> int:
        return self.aggregate(last=models.Max("pk"))["last"] or 0


class Run(Placed):
    """One execution of the agent's code or of a version. Its text is stored redacted."""

    # These rows outlive their intent, so that a key is never good for a second write.
    intent = models.ForeignKey(Intent, models.SET_NULL, null=True, related_name="runs")
    # The version that ran, or that the code fitted, and its arguments.
    version = models.ForeignKey(Version, models.SET_NULL, null=True, related_name="runs")
    args = models.JSONField(null=True)
    args_digest = models.CharField(max_length=64, blank=True)

    kind = models.CharField(max_length=16, choices=RunKind)
    session = models.CharField(max_length=200)
    at = models.DateTimeField(default=timezone.now)
    duration_ms = models.FloatField(default=0)
    # The id of the runner that it ran on, if any.
    runner = models.CharField(max_length=64, blank=True)
    # The process that carries a write out.
    daemon = models.IntegerField(null=True)
    # Which row of Emerge 0.3's WAL it is, if any. It has no place while its project is unknown.
    legacy_key = models.CharField(max_length=32, blank=True)

    code = models.TextField(blank=True)
    # The file that the code came from, if any.
    script = models.TextField(blank=True)
    script_args = models.JSONField(default=dict)
    replay = models.BooleanField(default=True)
    # The earlier statements that the code needs, or why it cannot stand without its session.
    prelude = models.JSONField(default=list)
    obstacle = models.TextField(blank=True)
    result_name = models.TextField(blank=True)
    # Equal for code that differs only in its values. Blank if there is nothing to learn from it.
    family = models.CharField(max_length=16, blank=True)

    outcome = models.CharField(max_length=16, choices=RunOutcome)
    error_class = models.TextField(blank=True)
    error = models.TextField(blank=True)
    # Why it counts as a write.
    change = models.TextField(blank=True)
    # The start of each, for people to read.
    stdout = models.TextField(blank=True)
    result = models.TextField(blank=True)
    shape = models.JSONField(null=True)

    # The outermost write that this one was a part of.
    part_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="parts")
    idempotency_key = models.CharField(max_length=200, blank=True)
    # What a repeat with the same key is given.
    reply = models.JSONField(null=True)

    objects = RunQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["idempotency_key"],
                condition=~models.Q(idempotency_key=""),
                name="one_write_per_key",
            )
        ]
        indexes = [
            models.Index(
                fields=["intent", "kind", "place_key", "outcome", "legacy_key"], name="run_samples"
            ),
            models.Index(fields=["intent", "family"], name="run_by_family"),
            models.Index(fields=["version", "args_digest"], name="run_by_arguments"),
            models.Index(fields=["outcome", "args_digest"], name="run_unsettled"),
            # The runs inside a span.
            models.Index(fields=["session", "at"], name="run_by_session"),
        ]

    def __str__(self) -> str:
        return f"run {self.pk}"


class SpanState(models.TextChoices):
    # The caller was asked whether it meant a known intent, and has not come back.
    ASKED = "asked"
    OPEN = "open"
    SUCCESS = "success"
    FAILURE = "failure"
    ABORTED = "aborted"
    # Its agent went away without closing it. This is no evidence.
    ABANDONED = "abandoned"


class Span(Placed):
    """A stretch of the agent's tool calls that serves one intent."""

    span_id = models.UUIDField(default=uuid.uuid4, unique=True)
    signature = models.CharField(max_length=LONGEST, db_index=True)
    session = models.CharField(max_length=200)
    state = models.CharField(max_length=16, choices=SpanState)
    args = models.JSONField(default=dict)
    source = models.CharField(max_length=16, blank=True)
    skill_name = models.TextField(blank=True)
    result_summary = models.JSONField(default=dict)
    opened_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)
    # What its session's Bash tool runs.
    bash_program = models.CharField(max_length=16, default="bash")
    # Why its tool calls may not be all that was done in it.
    obstacle = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["session"], condition=models.Q(state="open"), name="one_open_span"
            )
        ]

    def __str__(self) -> str:
        return str(self.span_id)


class CallState(models.TextChoices):
    # Its end was not seen: it is running, it was refused, or a hook was lost.
    STARTED = "started"
    DONE = "done"
    FAILED = "failed"


class SpanCall(models.Model):
    """One tool call inside a span, redacted. Ids follow the order in which the calls started."""

    span = models.ForeignKey(Span, models.CASCADE, related_name="calls")
    call_id = models.CharField(max_length=200)
    # As the client names it, except that Emerge's own tools lose their prefix.
    tool = models.TextField()
    folder = models.TextField()
    input = models.JSONField(default=dict)
    output = models.JSONField(null=True)
    state = models.CharField(max_length=16, choices=CallState, default=CallState.STARTED)
    error = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["span", "call_id"], name="one_span_call")]

    def __str__(self) -> str:
        return f"{self.tool} in span {self.span_id}"


class Slot(models.Model):
    """A .py and .yaml pair in a connector's folder, as this daemon last wrote or saw it."""

    intent = models.ForeignKey(Intent, models.CASCADE, related_name="slots")
    # Relative to the connector root, without the suffix.
    stem = models.TextField(unique=True)
    # The digest of the pair. Blank while it is being written, so a crash leaves no false edit.
    seen = models.CharField(max_length=64, blank=True)
    # The version that the pair stands for.
    version = models.ForeignKey(Version, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return self.stem


class Tally(models.Model):
    """One day's totals, in UTC. They outlive the runs and intents that they count."""

    day = models.DateField(primary_key=True)
    with_model = models.PositiveBigIntegerField(default=0)
    without_model = models.PositiveBigIntegerField(default=0)
    saved_ms = models.FloatField(default=0)
    saved_characters = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.day)
