"""What ingestion remembers, so that the next one reads only what changed."""

from django.db import models


class Log(models.Model):
    """A log that was read to its end."""

    # A digest of its path.
    name = models.CharField(max_length=64, unique=True)
    # A digest of its files' sizes and times, taken before it was read.
    stamp = models.CharField(max_length=64)

    def __str__(self) -> str:
        return self.name


class UntypedTurn(models.Model):
    """The key of a turn that no person typed, though a fork may replay it as if one had."""

    key = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return self.key


class LastIngestion(models.Model):
    """One row at most."""

    result = models.JSONField()

    def __str__(self) -> str:
        return str(self.result)
