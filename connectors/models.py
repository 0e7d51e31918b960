import secrets

from django.db import models
from django.utils import timezone


def random_id() -> str:
    return secrets.token_hex(6)


class Hub(models.Model):
    """The git branch that this home shares connectors through. There is at most one."""

    remote = models.TextField()
    branch = models.TextField()
    author = models.TextField()
    connectors = models.JSONField(default=list)
    poll_interval_seconds = models.PositiveIntegerField()
    auto_approve = models.BooleanField(default=False)

    # The newest commit seen. A branch that does not descend from it has been rewritten.
    head = models.CharField(max_length=64, blank=True)
    synced_at = models.DateTimeField(null=True)
    # Why the last sync failed.
    error = models.TextField(blank=True)
    # The connectors that it held then.
    on_the_hub = models.JSONField(default=list)
    # By connector, what the last sync could not do.
    remarks = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"{self.remote} ({self.branch})"


class Shared(models.Model):
    """The common ancestor of our side and the hub's, for one connector's notes or one pipeline."""

    connector = models.CharField(max_length=200, db_index=True)
    # Relative to the connector root. A pipeline's has no suffix.
    name = models.TextField(unique=True)
    # The text of notes, or the digest of a pipeline. Blank for none.
    base = models.TextField(blank=True)

    # Saved before a push or a write. `proof` is the commit, or the digest of the file, by which
    # the next sync tells whether it happened.
    next_base = models.TextField(blank=True)
    proof = models.CharField(max_length=80, blank=True)

    # The digest of the hub's pipeline that was put up for approval here.
    received = models.CharField(max_length=64, blank=True)
    # The digest that a person chose in a conflict, which is pushed at any stage.
    chosen = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return self.name

    @classmethod
    def of(cls, name: str) -> "Shared":
        """Unsaved, if the two sides have not met over it yet."""
        found = cls.objects.filter(name=name).first()
        return found or cls(connector=name.partition("/")[0], name=name)

    def advance(self, base: str) -> None:
        self.base, self.next_base, self.proof = base, "", ""
        self.save()


class ConflictStatus(models.TextChoices):
    PENDING = "pending"
    # Both sides stay as they are, until either changes.
    SKIPPED = "skipped"
    # Decided here, and not yet on the hub.
    RESOLVED = "resolved"
    APPLIED = "applied"
    # One side changed again before anybody decided.
    SUPERSEDED = "superseded"


class ConflictQuerySet(models.QuerySet["Conflict"]):
    def open(self) -> "ConflictQuerySet":
        return self.filter(status=ConflictStatus.PENDING)

    def undecided(self) -> "ConflictQuerySet":
        return self.filter(status__in=[ConflictStatus.PENDING, ConflictStatus.SKIPPED])

    def without_texts(self) -> "ConflictQuerySet":
        return self.defer("base", "ours", "theirs")

    def supersede(self) -> int:
        return self.undecided().update(status=ConflictStatus.SUPERSEDED)


class Conflict(models.Model):
    """Two changes to one thing. Neither side is touched until a person decides."""

    conflict_id = models.CharField(max_length=12, unique=True, default=random_id)
    connector = models.CharField(max_length=200)
    name = models.TextField()
    # Its path on the hub.
    file = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    # Of notes only.
    base = models.TextField(blank=True)
    # Each side's text by file name. A side that was deleted has none.
    ours = models.JSONField(default=dict)
    ours_digest = models.CharField(max_length=64, blank=True)
    ours_author = models.TextField(blank=True)
    ours_at = models.DateTimeField(null=True)
    theirs = models.JSONField(default=dict)
    theirs_digest = models.CharField(max_length=64, blank=True)
    theirs_author = models.TextField(blank=True)
    theirs_at = models.DateTimeField(null=True)
    # What stands against approving their pipeline unread.
    theirs_warning = models.TextField(blank=True)

    status = models.CharField(max_length=16, choices=ConflictStatus, default=ConflictStatus.PENDING)
    resolution = models.CharField(max_length=16, blank=True)
    resolved_by = models.CharField(max_length=200, blank=True)
    resolved_at = models.DateTimeField(null=True)

    objects = ConflictQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["name"],
                condition=models.Q(status__in=["pending", "skipped"]),
                name="one_undecided_conflict",
            )
        ]
        indexes = [models.Index(fields=["status", "id"], name="conflict_by_status")]

    def __str__(self) -> str:
        return self.conflict_id

    @property
    def is_of_notes(self) -> bool:
        return self.name == f"{self.connector}/NOTES.md"

    @property
    def is_undecided(self) -> bool:
        return self.status in (ConflictStatus.PENDING, ConflictStatus.SKIPPED)

    @property
    def summary(self) -> str:
        if not self.ours_digest:
            return "It was deleted here, and changed on the hub."
        if not self.theirs_digest:
            return "It was deleted on the hub, and is still in use here."
        return "It was changed both here and on the hub."
