"""Where the profile is synced to, and what this machine knows of the others. No key is here."""

from django.db import models


class Link(models.Model):
    """The one row that is there while sync is on."""

    remote = models.TextField()
    branch = models.CharField(max_length=200)
    poll_interval_seconds = models.PositiveIntegerField()
    # The highest that a state on the remote has had. A lower one is an old state put back.
    serial = models.BigIntegerField(default=0)
    # The remote's heads that have been taken in here, the newest last.
    trail = models.JSONField(default=list)
    # Until the two sides have met, differing rules are added up and are no conflict.
    joining = models.BooleanField(default=True)
    # When everything was last forgotten, on any machine.
    erased_at = models.DateTimeField(null=True)
    # When the newest generation known here was made, by a clock that may be ahead of ours.
    newest = models.DateTimeField(null=True)
    # Rules whose no another machine took back, and that have not been served here since.
    pardoned = models.JSONField(default=list)
    # A `reports.Conflict`, while one is open.
    conflict = models.JSONField(null=True)
    synced_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.remote} {self.branch}"


class Ledger(models.Model):
    """The one row that says how things stood after the last sync. It outlives the link.

    The rules keep no trace of a no or a forgetting that was taken back. A difference from this
    shows one. It holds hashes and numbers only.
    """

    verdicts = models.JSONField(default=dict)
    forgotten = models.JSONField(default=dict)

    def __str__(self) -> str:
        return "ledger"
