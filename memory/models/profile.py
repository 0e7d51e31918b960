"""Rules, the quotes behind them, and the generations that are served."""

from django.db import models
from django.utils import timezone


class Domain(models.TextChoices):
    WORK = "work"
    DESIGN = "design"
    WRITE = "write"
    VIDEO = "video"


class Register(models.TextChoices):
    """Only rules for writing have one."""

    SHARED = "shared"
    CASUAL = "casual"
    PROFESSIONAL = "professional"


class Kind(models.TextChoices):
    INFERRED = "inferred"
    EXPLICIT = "explicit"
    DIRECTIVE = "directive"
    CORRECTION = "correction"
    PREFERENCE = "preference"
    # Never served. Approving it ends the rule that it names.
    RETIREMENT = "retirement"


class Origin(models.TextChoices):
    MINED = "mined"
    TYPED = "typed"
    IMPORTED = "imported"


class Status(models.TextChoices):
    PENDING = "pending"
    ACTIVE = "active"
    RETIRED = "retired"
    REJECTED = "rejected"


class RuleQuerySet(models.QuerySet["Rule"]):
    def active(self) -> "RuleQuerySet":
        return self.filter(status=Status.ACTIVE)

    def pending(self) -> "RuleQuerySet":
        return self.filter(status=Status.PENDING)

    def vetoed(self) -> "RuleQuerySet":
        """Those that a person said no to, even if newer evidence has put them up for review."""
        decided = self.filter(decided_at__isnull=False)
        return decided.exclude(status=Status.ACTIVE).exclude(kind=Kind.RETIREMENT)


class Rule(models.Model):
    # From its first wording, so that two machines give it the same one. It never changes.
    rule_id = models.CharField(max_length=16, unique=True)
    domain = models.CharField(max_length=16, choices=Domain, default=Domain.WORK)
    register = models.CharField(max_length=16, choices=Register, blank=True)
    text = models.TextField()
    implication = models.TextField(blank=True)
    # The project that it holds in. Blank for everywhere.
    project = models.TextField(blank=True)
    kind = models.CharField(max_length=16, choices=Kind)
    origin = models.CharField(max_length=16, choices=Origin)
    status = models.CharField(max_length=16, choices=Status, default=Status.PENDING, db_index=True)
    # When a person last said yes or no to it. Mining then leaves the rule as it is.
    decided_at = models.DateTimeField(null=True)
    # Each text that it has had, by any of which it is known again.
    wordings = models.JSONField(default=list)
    # Of the messages behind it when a person said no. Unlike its receipts, these are never deleted.
    vetoed_marks = models.JSONField(default=list)
    # Why a person has to look at it.
    doubts = models.JSONField(default=list)
    # The rule that approving this one retires.
    replaces = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    objects = RuleQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=~models.Q(kind=Kind.RETIREMENT, status=Status.ACTIVE),
                name="a_retirement_is_never_served",
            )
        ]

    def __str__(self) -> str:
        return self.rule_id

    @property
    def is_vetoed(self) -> bool:
        ended = self.status != Status.ACTIVE and self.kind != Kind.RETIREMENT
        return ended and self.decided_at is not None


class Receipt(models.Model):
    """A quote behind a rule. Its message is not held here if a hook or a sync brought it."""

    rule = models.ForeignKey(Rule, models.CASCADE, related_name="receipts")
    mark = models.CharField(max_length=32, db_index=True)
    host = models.CharField(max_length=16)
    session = models.CharField(max_length=200)
    date = models.DateField()
    project = models.TextField(blank=True)
    text = models.TextField()

    class Meta:
        ordering = ["date", "pk"]
        constraints = [
            models.UniqueConstraint(fields=["rule", "mark", "text"], name="one_receipt_per_quote")
        ]

    def __str__(self) -> str:
        return f"{self.host} {self.session} {self.date}"


class Tenure(models.Model):
    """A time during which a rule was served here."""

    rule = models.ForeignKey(Rule, models.CASCADE, related_name="tenures")
    since = models.DateTimeField()
    until = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.rule} since {self.since}"


class Generation(models.Model):
    """The served rules at one time. It is never changed, and it holds no quote."""

    # The SHA-256 of `content`, which names its parents by theirs.
    digest = models.CharField(max_length=64, unique=True)
    content = models.TextField()

    def __str__(self) -> str:
        return self.digest[:12]


class Profile(models.Model):
    """The one row that says which generation is served, and what the person has turned on."""

    current = models.ForeignKey(Generation, models.PROTECT, null=True, related_name="+")
    # Whether typed directives become candidates, and whether the safe ones then need no approval.
    capture = models.BooleanField(default=False)
    auto_approve = models.BooleanField(default=False)
    # The id of the last message that was searched for directives.
    captured_up_to = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return "profile"

    @classmethod
    def read(cls) -> "Profile":
        return cls.objects.select_related("current").filter(pk=1).first() or cls(pk=1)

    @classmethod
    def locked(cls) -> "Profile":
        """Each change to the rules starts with this, in its transaction."""
        return cls.objects.select_for_update().get_or_create(pk=1)[0]
