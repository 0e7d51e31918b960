"""Secrets that one daemon has come to know, and that every one has to redact."""

from collections.abc import Collection

from django.dispatch import receiver

from journal import cluster, redaction
from journal.signals import catching_up


def note(secrets: Collection[str]) -> None:
    """It waits for the others, since the next call may go to one of them."""
    if secrets:
        _note([*secrets])
        _note.at_others([*secrets])


@cluster.shared
def _note(secrets: list[str]) -> None:
    redaction.note_secrets(secrets)


@receiver(catching_up)
def _tell_again(**kwargs: object) -> None:
    _note.tell_others(redaction.noted_secrets())
