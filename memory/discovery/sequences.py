"""Finding the forms that follow each other by habit, and giving each call to one of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from memory.discovery.stretches import FEWEST_SESSIONS, Use
from pipelines.crystallizer import SMALLEST

LONGEST = 5
# Wherever a sequence is cut, this share of the rarer half's runs must be within it.
_TOGETHER = 0.5
# A part of a longer routine counts if this share of its runs stands alone.
_ALONE = 0.25

Numbers = tuple[int, ...]
Occurrence = Sequence[Use]


class Sequences:
    def __init__(self, stretches: Iterable[Sequence[Use]]) -> None:
        self._uses: list[Use] = []
        # Where the stretch of each use ends.
        ends: list[int] = []
        for stretch in stretches:
            self._uses += stretch
            ends += [len(self._uses)] * len(stretch)
        self._starts: dict[Numbers, list[int]] = {}
        grown: dict[Numbers, list[int]] = {(): list(range(len(ends)))}
        # Only what recurs is made longer.
        for length in range(LONGEST):
            longer = defaultdict(list)
            for numbers, starts in grown.items():
                for start in starts:
                    if start + length < ends[start]:
                        longer[*numbers, self._uses[start + length].number].append(start)
            grown = {numbers: starts for numbers, starts in longer.items() if self._recurs(starts)}
            self._starts |= grown

    def chosen(self, refused: Collection[Numbers]) -> Iterator[tuple[Numbers, list[Occurrence]]]:
        """The longest first. No call is in two occurrences, so no saving counts twice."""
        taken = bytearray(len(self._uses))
        habits = [n for n in self._starts if n not in refused and self._is_habit(n)]
        for numbers in sorted(habits, key=lambda n: (-len(n), -self._count(n), self._starts[n][0])):
            length, free, end = len(numbers), [], 0
            for start in self._starts[numbers]:
                if start >= end and not any(taken[start : start + length]):
                    free.append(start)
                    end = start + length
            if self._recurs(free) and len(free) >= _ALONE * self._count(numbers):
                for start in free:
                    taken[start : start + length] = b"\1" * length
                yield numbers, [self._uses[start : start + length] for start in free]

    def _recurs(self, starts: Sequence[int]) -> bool:
        if len(starts) < SMALLEST:
            return False
        return len({self._uses[start].session for start in starts}) >= FEWEST_SESSIONS

    def _count(self, numbers: Numbers) -> int:
        return len(self._starts.get(numbers, ()))

    def _is_habit(self, numbers: Numbers) -> bool:
        halves = ((numbers[:cut], numbers[cut:]) for cut in range(1, len(numbers)))
        rarest = max((min(map(self._count, pair)) for pair in halves), default=0)
        if self._count(numbers) < _TOGETHER * rarest:
            return False
        return not self._is_loop(numbers) or self._steps_differ(numbers)

    def _steps_differ(self, numbers: Numbers) -> bool:
        """Whether steps of one form each keep a value, as a.log and b.log, while another varies."""
        if len(set(numbers)) > 1:
            return False
        runs = [self._uses[start : start + len(numbers)] for start in self._starts[numbers]]
        is_placed = varies = False
        for hole in range(len(runs[0][0].parsed.pieces)):
            rows = {tuple(use.parsed.pieces[hole].text for use in run) for run in runs}
            is_placed |= len(rows) == 1 and len(set(*rows)) == len(numbers)
            varies |= len(rows) > 1
        return is_placed and varies

    def _is_loop(self, numbers: Numbers) -> bool:
        """Whether it is a shorter one that was begun again, as A B A is where B follows."""
        if any(numbers[:size] == numbers[-size:] for size in range(2, len(numbers))):
            return True
        if len(numbers) == 1 or numbers[0] != numbers[-1]:
            return False
        goes_on = self._count((*numbers[1:], numbers[1]))
        return len(numbers) == 2 or goes_on >= _TOGETHER * self._count(numbers)
