from django.db import models
from django.utils import timezone


class RunnerQuerySet(models.QuerySet["Runner"]):
    def in_service(self) -> "RunnerQuerySet":
        return self.filter(revoked_at=None)


class Runner(models.Model):
    """Another machine that runs code. Runners with one profile stand in for each other."""

    # Its runner id.
    name = models.CharField(max_length=64, unique=True)
    profile = models.CharField(max_length=64, db_index=True)
    # One that dials in has a token, and one that the daemon dials has a URL.
    token_digest = models.CharField(max_length=64, blank=True, db_index=True)
    url = models.TextField(blank=True)

    # As it last described itself.
    machine_id = models.CharField(max_length=200, blank=True)
    hostname = models.CharField(max_length=255, blank=True)
    tags = models.JSONField(default=list)
    version = models.CharField(max_length=64, blank=True)
    build = models.CharField(max_length=64, blank=True)
    platform = models.CharField(max_length=200, blank=True)
    python = models.CharField(max_length=64, blank=True)
    folder = models.TextField(blank=True)
    display = models.BooleanField(default=False)

    created_at = models.DateTimeField(default=timezone.now)
    connected_at = models.DateTimeField(null=True)
    # When it last came or went. Its link knows of the heartbeats between.
    seen_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    objects = RunnerQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name


class LateResult(models.Model):
    """What a runner reported after its caller had been given a verdict, which stands."""

    runner = models.ForeignKey(Runner, models.CASCADE, related_name="late_results")
    command_id = models.CharField(max_length=64)
    # The intent, and the id of the run if that was a write.
    subject = models.CharField(max_length=200, blank=True)
    run_id = models.BigIntegerField(null=True, db_index=True)
    # The function or kind of step that it is the result of.
    part = models.CharField(max_length=200)
    ok = models.BooleanField()
    # The start of the value or the error, redacted.
    summary = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["runner", "command_id"], name="one_late_result")
        ]

    def __str__(self) -> str:
        return f"{self.part} on {self.runner}"
