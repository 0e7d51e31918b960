"""The database's full-text index of intents, and finding the stable ones that a prompt is about."""

from collections.abc import Collection, Iterable, Iterator

from django.db import connection, transaction
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

from connectors.words import EVERYDAY, words_of
from journal.signals import daemon_starting
from policy.models import Intent
from runners.places import Place

# A long prompt is mostly pasted text, with the request at its start or its end.
_EACH_END, _MOST_WORDS = 600, 48
_CANDIDATES, _COMMON = 60, 2000
# CROSS JOIN keeps the index outermost, so that only the best-ranked rows are ever looked up.
_STABLE_AND_SERVING = """
SELECT i.* FROM connectors_search s CROSS JOIN policy_intent i ON i.id = s.rowid
WHERE connectors_search MATCH %s AND s.rank MATCH 'bm25(3, 1)' AND i.stage = 'stable'
AND (i.composite OR EXISTS (
    SELECT 1 FROM pipelines_version v WHERE v.intent_id = i.id AND v.state = 'active'
    AND v.suspended_reason = '' AND v.place_key IN (%s, '')
)) ORDER BY s.rank LIMIT %s
"""


def stable_matches(prompt: str, place: Place) -> list[Intent]:
    """Best first. One shared word is chance, unless it is telling and all of an intent's name."""
    start, end = words_of(prompt[:_EACH_END]), words_of(prompt[-_EACH_END:])
    words = {*start[:_MOST_WORDS], *end[-_MOST_WORDS:]}
    uses = _uses(words)
    rare = [word for word, count in uses.items() if count <= _COMMON and word not in EVERYDAY]
    # Ranking takes time for each intent that has any of the words, so the rare ones go first.
    queries = [f"{_any_of(rare)} AND {_any_of(uses)}"] if 0 < len(rare) < len(uses) else []
    for query in [*queries, _any_of(uses)] if uses else ():
        if scores := dict(_matching(query, words, place)):
            return sorted(scores, key=scores.__getitem__, reverse=True)
    return []


def _uses(words: Collection[str]) -> dict[str, int]:
    """How many intents have each word, for those that any has."""
    marks = ", ".join(["%s"] * len(words))
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT term, doc FROM connectors_words WHERE term IN ({marks})", [*words])
        return dict(cursor.fetchall())


def _any_of(words: Iterable[str]) -> str:
    return "({})".format(" OR ".join(f'"{word}"' for word in words))


def _matching(query: str, words: set[str], place: Place) -> Iterator[tuple[Intent, float]]:
    """In the index's order, each with the weight of its shared words. Its name's count twice."""
    for intent in Intent.objects.raw(_STABLE_AND_SERVING, [query, place.key, _CANDIDATES]):
        name = set(words_of(intent.parsed.name))
        shared = words.intersection(" ".join(_columns(intent)).split())
        weight = len(shared) - len(shared & EVERYDAY) / 2
        if weight > 1 or (weight == 1 and name and name <= shared):
            yield intent, weight + len(name & shared - EVERYDAY)


def _columns(intent: Intent) -> tuple[str, str]:
    connector, _, name = intent.signature.split(".", 2)
    return " ".join(words_of(f"{connector} {name}")), " ".join(words_of(intent.description))


def _store(intents: Iterable[Intent]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany(
            "INSERT OR REPLACE INTO connectors_search (rowid, name, about) VALUES (%s, %s, %s)",
            [(intent.pk, *_columns(intent)) for intent in intents],
        )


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
