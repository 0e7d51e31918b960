"""What the person typed to their agents. It stays when the logs go, until they forget it."""

from django.db import models

from memory.models.mining import Segment


class Message(models.Model):
    host = models.CharField(max_length=16)
    session = models.CharField(max_length=200)
    # Names the turn among all of its host's, so that a replay of it is known. It holds no text.
    key = models.CharField(max_length=64)
    # See `marks.mark_of`. A real repeat on the same day has the same one.
    mark = models.CharField(max_length=32, db_index=True)
    # In UTC.
    date = models.DateField()
    project = models.TextField(blank=True)
    # Redacted.
    text = models.TextField()
    segment = models.ForeignKey(Segment, models.SET_NULL, null=True, related_name="messages")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["host", "key"], name="one_message_per_turn")]

    def __str__(self) -> str:
        return f"{self.host} {self.session} {self.date}"


class Forgotten(models.Model):
    """The mark or the key of a forgotten message, so that its log does not bring it back."""

    name = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return self.name
