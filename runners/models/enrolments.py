from django.db import models
from django.utils import timezone

from runners.models.machines import Runner


class Enrolment(models.Model):
    """A code that lets one machine in, once. Only its digest is kept."""

    digest = models.CharField(max_length=64, unique=True)
    # What the machine becomes, unless it says otherwise. Blank stands for its host name.
    profile = models.CharField(max_length=64, blank=True)
    tags = models.JSONField(default=list)
    expires_at = models.DateTimeField()
    # The machine that has spent it.
    runner = models.ForeignKey(Runner, models.CASCADE, null=True, related_name="enrolments")

    def __str__(self) -> str:
        return f"enrolment {self.pk}"

    @property
    def expired(self) -> bool:
        return self.expires_at <= timezone.now()
