"""Counting calls and their durations, at next to no cost and with nothing to import."""

from bisect import bisect_left
from collections import Counter, defaultdict

# In seconds. Code may run for ten minutes.
BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Timings:
    """Only the event loop notes a call, so there is no lock. Other threads read copies.

    Names and outcomes must come from a fixed set, never from what a caller sent.
    """

    def __init__(self) -> None:
        self.outcomes: Counter[tuple[str, str]] = Counter()
        # By name: how many calls fell under each bound and no lower one, and how many above all.
        self.buckets: dict[str, list[int]] = defaultdict(lambda: [0] * (len(BOUNDS) + 1))
        self.seconds: dict[str, float] = defaultdict(float)
        self.in_flight = 0

    def note(self, name: str, outcome: str, seconds: float) -> None:
        self.outcomes[name, outcome] += 1
        self.seconds[name] += seconds
        self.buckets[name][bisect_left(BOUNDS, seconds)] += 1
