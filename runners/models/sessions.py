from django.db import models
from django.utils import timezone


class Session(models.Model):
    """One caller's kernel, as far as it outlives the process."""

    caller = models.CharField(max_length=200)
    profile = models.CharField(max_length=64)
    folder = models.TextField()
    # Among several daemons: the process that has its kernel, and how often that has changed.
    daemon = models.IntegerField(null=True)
    tenure = models.IntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["caller", "profile", "folder"], name="one_session")
        ]

    def __str__(self) -> str:
        return f"{self.caller} in {self.folder}"


class SavedName(models.Model):
    """A global name of a session, with what a new kernel needs to bind it again."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="names")
    name = models.TextField()
    entry = models.JSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["session", "name"], name="one_entry_per_name")
        ]

    def __str__(self) -> str:
        return self.name
