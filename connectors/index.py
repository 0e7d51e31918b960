"""Keeping the index of intents up to date, and finding the stable ones that a prompt is about."""

from collections.abc import Collection, Iterable, Iterator

from django.db import connection, transaction
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

from connectors import full_text
from connectors.words import EVERYDAY, words_of
from journal.signals import daemon_starting
from policy.models import Intent
from runners.places import Place

# A long prompt is mostly pasted text, with the request at its start or its end.
_EACH_END, _MOST_WORDS = 600, 48
_CANDIDATES, _COMMON = 60, 2000


def stable_matches(prompt: str, place: Place) -> list[Intent]:
    """Best first. One shared word is chance, unless it is telling and all of an intent's name."""
    start, end = words_of(prompt[:_EACH_END]), words_of(prompt[-_EACH_END:])
    words = {*start[:_MOST_WORDS], *end[-_MOST_WORDS:]}
    uses = full_text.current().uses(words)
    rare = [word for word, count in uses.items() if count <= _COMMON and word not in EVERYDAY]
    # Ranking takes time for each intent that has any of the words, so the rare ones go first.
    queries = [[rare, [*uses]]] if 0 < len(rare) < len(uses) else []
    for query in [*queries, [[*uses]]] if uses else ():
        if scores := dict(_matching(query, words, place)):
            return sorted(scores, key=scores.__getitem__, reverse=True)
    return []


def _matching(
    query: full_text.Query, words: set[str], place: Place
) -> Iterator[tuple[Intent, float]]:
    """In the index's order, each with the weight of its shared words. Its name's count twice."""
    for intent in full_text.current().serving(query, place.key, _CANDIDATES):
        name = set(words_of(intent.parsed.name))
        shared = words.intersection(" ".join(_columns(intent)).split())
        weight = len(shared) - len(shared & EVERYDAY) / 2
        if weight > 1 or (weight == 1 and name and name <= shared):
            yield intent, weight + len(name & shared - EVERYDAY)


def _columns(intent: Intent) -> tuple[str, str]:
    connector, _, name = intent.signature.split(".", 2)
    return " ".join(words_of(f"{connector} {name}")), " ".join(words_of(intent.description))


def _store(intents: Iterable[Intent]) -> None:
    full_text.current().store([(intent.pk, *_columns(intent)) for intent in intents])


@receiver(post_save, sender=Intent)
def _note_saved(instance: Intent, update_fields: Collection[str] | None, **kwargs: object) -> None:
    if update_fields is None or "description" in update_fields:
        _store([instance])


@receiver(post_delete, sender=Intent)
def _note_deleted(instance: Intent, **kwargs: object) -> None:
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM connectors_search WHERE rowid = %s", [instance.pk])


@receiver(daemon_starting)
@transaction.atomic
def _catch_up(**kwargs: object) -> None:
    """For intents that were stored in bulk, or before there was an index."""
    missing = "SELECT * FROM policy_intent WHERE id NOT IN (SELECT rowid FROM connectors_search)"
    _store(Intent.objects.raw(missing))
