"""The full-text index of intents, in each database's own SQL. Its words come split already."""

from collections.abc import Collection, Iterable, Sequence

from django.db import connection

from policy.models import Intent

# An intent matches if it has a word of each group.
Query = Sequence[Sequence[str]]
# An intent's id, the words of its name, and those of its description.
Entry = tuple[int, str, str]

_STABLE_AND_SERVING = """i.stage = 'stable' AND (i.composite OR EXISTS (
    SELECT 1 FROM pipelines_version v WHERE v.intent_id = i.id AND v.state = 'active'
    AND v.suspended_reason = '' AND v.place_key IN (%s, '')
))"""


class _SQLite:
    def store(self, entries: list[Entry]) -> None:
        with connection.cursor() as cursor:
            cursor.executemany(
                "INSERT OR REPLACE INTO connectors_search (rowid, name, about) VALUES (%s, %s, %s)",
                entries,
            )

    def uses(self, words: Collection[str]) -> dict[str, int]:
        """How many intents have each word, for those that any has."""
        marks = ", ".join(["%s"] * len(words))
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT term, doc FROM connectors_words WHERE term IN ({marks})", [*words]
            )
            return dict(cursor.fetchall())

    def serving(self, query: Query, place_key: str, most: int) -> Iterable[Intent]:
        """The stable intents that match and have a pipeline for this place, best first."""
        groups = (" OR ".join(f'"{word}"' for word in group) for group in query)
        # CROSS JOIN keeps the index outermost, so only the best-ranked rows are ever looked up.
        return Intent.objects.raw(
            "SELECT i.* FROM connectors_search s CROSS JOIN policy_intent i ON i.id = s.rowid "
            "WHERE connectors_search MATCH %s AND s.rank MATCH 'bm25(3, 1)' "
            f"AND {_STABLE_AND_SERVING} ORDER BY s.rank LIMIT %s",
            [" AND ".join(f"({group})" for group in groups), place_key, most],
        )


class _PostgreSQL:
    # In characters. PostgreSQL refuses a word of over 2 KB.
    _LONGEST = 500

    def store(self, entries: list[Entry]) -> None:
        with connection.cursor() as cursor:
            cursor.executemany(
                "INSERT INTO connectors_search (rowid, words) VALUES (%s, %s::tsvector) "
                "ON CONFLICT (rowid) DO UPDATE SET words = excluded.words",
                [(pk, self._vector(name, about)) for pk, name, about in entries],
            )

    def uses(self, words: Collection[str]) -> dict[str, int]:
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT word, (SELECT COUNT(*) FROM connectors_search WHERE words @@ "
                "quote_literal(word)::tsquery) FROM unnest(%s::text[]) word",
                [[word for word in words if len(word) <= self._LONGEST]],
            )
            return {word: count for word, count in cursor.fetchall() if count}

    def serving(self, query: Query, place_key: str, most: int) -> Iterable[Intent]:
        groups = [" | ".join(f"'{word}'" for word in group) for group in query]
        return Intent.objects.raw(
            "SELECT i.* FROM connectors_search s JOIN policy_intent i ON i.id = s.rowid "
            f"WHERE s.words @@ %s::tsquery AND {_STABLE_AND_SERVING} "
            "ORDER BY ts_rank(s.words, %s::tsquery, 1) DESC, i.id LIMIT %s",
            [" & ".join(f"({group})" for group in groups), place_key, " | ".join(groups), most],
        )

    def _vector(self, name: str, about: str) -> str:
        weighed = [(word, "A") for word in name.split()] + [(word, "B") for word in about.split()]
        return " ".join(
            f"'{word}':1{weight}" for word, weight in weighed if len(word) <= self._LONGEST
        )


def current() -> _SQLite | _PostgreSQL:
    return _SQLite() if connection.vendor == "sqlite" else _PostgreSQL()
