"""From a home's logs to the routines in them, the best first.

Each call is read as a command (tools, noise) with a form (forms). Commands in a row (stretches)
that recur (sequences) get arguments (parameters) and a worth (candidates). The best are made into
steps by the span crystallizer (drafting), and written up (presenting, wording).
"""

import os
from collections.abc import Callable, Mapping

from memory.discovery.candidates import Candidate
from memory.discovery.drafting import Drafter
from memory.discovery.presenting import routine_of, unused_signature
from memory.discovery.routines import Discovered, Routine
from memory.discovery.sequences import Numbers, Sequences
from memory.discovery.stretches import History
from memory.logs.history import tool_calls
from memory.logs.places import Places
from memory.logs.privacy import redact
from memory.logs.records import Skipped

# The most candidates that the gate may refuse in one run, for each routine that is asked for.
_REFUSALS = 4


def discover(
    places: Places,
    *,
    environment: Mapping[str, str] = os.environ,
    most: int = 50,
    pause: Callable[[], None] = lambda: None,
) -> Discovered:
    """It runs nothing and touches no database, but `django.setup()` must precede its import.

    `environment` is the one that steps would run in. `pause` is called often, and may raise.
    """
    skipped = Skipped()
    history = History(tool_calls(places, skipped), pause)
    routines = _Search(history, environment, pause).best(most)
    taken: set[str] = set()
    for routine in routines:
        routine.signature = unused_signature(routine.signature, taken)
        taken.add(routine.signature)
    return Discovered(
        routines=routines,
        calls=history.calls,
        sessions=len(history.sessions),
        broken_lines=skipped.broken_lines,
        long_lines=skipped.long_lines,
        unreadable={redact(path): redact(cause) for path, cause in skipped.unreadable.items()},
    )


class _Search:
    def __init__(
        self, history: History, environment: Mapping[str, str], pause: Callable[[], None]
    ) -> None:
        self._history, self._environment, self._pause = history, environment, pause
        self._sequences, self._drafter = Sequences(history.stretches()), Drafter(environment)
        self._refused: set[Numbers] = set()
        # By sequence and number of occurrences, which grows when a longer one is refused.
        self._made: dict[tuple[Numbers, int], Routine | None] = {}

    def best(self, most: int) -> list[Routine]:
        """The calls of a sequence that the gate refused may still make shorter routines."""
        while True:
            before = {numbers for numbers in self._refused if len(numbers) > 1}
            found = self._round(most)
            if before == {numbers for numbers in self._refused if len(numbers) > 1}:
                return found

    def _round(self, most: int) -> list[Routine]:
        candidates = {
            numbers: Candidate(
                self._history.forms[numbers[0]][0],
                sorted(occurrences, key=lambda occurrence: occurrence[0].entry.time),
            )
            for numbers, occurrences in self._sequences.chosen(self._refused)
        }
        found: list[Routine] = []
        for numbers, candidate in sorted(candidates.items(), key=lambda item: -item[1].best_score):
            least = found[-1].score if found and len(found) == most else 0
            if candidate.best_score <= least or not most:
                break
            self._pause()
            if candidate.score() > least and (routine := self._routine(numbers, candidate, most)):
                # Lines that differ only in a secret's spelling may come to one key.
                by_key = {each.key: each for each in [routine, *found]}
                found = sorted(by_key.values(), key=lambda each: (-each.score, each.key))[:most]
        return found

    def _routine(self, numbers: Numbers, candidate: Candidate, most: int) -> Routine | None:
        name = numbers, len(candidate.occurrences)
        if name not in self._made and len(self._refused) < _REFUSALS * max(most, 10):
            draft = self._drafter.draft(candidate)
            self._made[name] = routine_of(draft, self._environment) if draft else None
            self._refused |= set() if draft else {numbers}
        return self._made.get(name)
